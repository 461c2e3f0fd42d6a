import type { ByteReader, ByteWriter } from "./bytes.ts";
import { readNumbers, writeNumbers } from "./numbers.ts";

/** Decoded strings are slices of their run and keep it alive, so runs are short. */
const RUN_LENGTH = 1 << 15;
const ENCODINGS = ["latin1", "utf8", "utf16le"] as const;
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** Writes the lengths, then the text in runs: one native call each, however short the strings. */
export function writeStrings(values: readonly string[], out: ByteWriter): void {
  const lengths = new Array<number>(values.length);
  for (let i = 0; i < values.length; i++) lengths[i] = values[i]!.length;
  writeNumbers(lengths, out);
  for (let start = 0, end = 0; start < values.length; start = end) {
    for (let length = 0; end < values.length && length < RUN_LENGTH; end++) length += lengths[end]!;
    out.u32(end - start);
    writeRun(values.slice(start, end).join(""), out);
  }
}

function writeRun(text: string, out: ByteWriter): void {
  // UTF-8 would replace a lone surrogate.
  const encoding = !BEYOND_LATIN1.test(text) ? "latin1" : text.isWellFormed() ? "utf8" : "utf16le";
  const size = Buffer.byteLength(text, encoding);
  out.u8(ENCODINGS.indexOf(encoding));
  out.u32(size);
  const at = out.claim(size);
  out.bytes.write(text, at, size, encoding);
}

export function readStrings(count: number, input: ByteReader): string[] {
  const lengths = readNumbers(count, input);
  const values = new Array<string>(count);
  for (let i = 0; i < count;) {
    const end = i + input.u32();
    const encoding = ENCODINGS[input.u8()];
    const size = input.u32();
    const at = input.take(size);
    const text = input.bytes.toString(encoding, at, at + size);
    for (let offset = 0; i < end; i++) values[i] = text.slice(offset, (offset += lengths[i]!));
  }
  return values;
}
