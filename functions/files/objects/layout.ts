// An object file is: the signature, the format's version, frames of records, one frame that holds the index,
// that frame's length, and the signature again. Numbers are of 32 bits, little-endian.

export const SIGNATURE = Buffer.from("flashobj");

/** Stored files must open in every later release: a change to this layout or to the codec needs a new version. */
export const VERSION = 1;

export const HEADER_BYTES = SIGNATURE.length + 4;
export const TRAILER_BYTES = 4 + SIGNATURE.length;

export interface Index {
  /** Where each frame of records starts, and then where the last one ends. */
  readonly offsets: number[];
  /** A class's id within the file is its place here. A context's own ids mean nothing to a later program. */
  readonly classes: StoredClass[];
}

/** Only this is stored of a class, never its code. */
export interface StoredClass {
  readonly name: string;
  readonly privateFields: number;
}
