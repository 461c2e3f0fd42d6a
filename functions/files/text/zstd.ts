// fzstd unpacks blocks but ignores checksums, so frames are followed here (RFC 8878, section 3.1).
import { Decompress } from "fzstd";
import loadXxhash from "xxhash-wasm";

const FRAME_MAGIC = 0xfd2fb528;
/** Without its last hexadecimal digit, which may be any. */
const SKIPPABLE_MAGIC = 0x184d2a5;
const RUN_LENGTH_BLOCK = 1;
const SKIP_BYTES = 64 * 1024;

const { create64 } = await loadXxhash();

/** Yields how many bytes it needs next, and is given exactly those. */
type Parser = Generator<number, void, Buffer>;

export class ZstdDecoder {
  readonly #onOutput: (bytes: Buffer) => void;
  readonly #parser = this.#frames();
  #held: Buffer[] = [];
  #heldBytes = 0;
  #inFrame = false;
  #needed = this.#parser.next().value!;

  constructor(onOutput: (bytes: Buffer) => void) {
    this.#onOutput = onOutput;
  }

  write(compressed: Buffer): void {
    this.#held.push(compressed);
    this.#heldBytes += compressed.length;
    if (this.#heldBytes < this.#needed) return;
    let rest = Buffer.concat(this.#held);
    while (rest.length >= this.#needed) {
      const next = rest.subarray(0, this.#needed);
      rest = rest.subarray(this.#needed);
      this.#needed = this.#parser.next(next).value!;
    }
    this.#held = [rest];
    this.#heldBytes = rest.length;
  }

  end(): void {
    if (this.#inFrame || this.#heldBytes > 0) throw new Error("it ends within a frame");
  }

  *#frames(): Parser {
    for (;;) {
      const magic = yield 4;
      this.#inFrame = true;
      if (magic.readUInt32LE() === FRAME_MAGIC) yield* unpackFrame(magic, this.#onOutput);
      else if (magic.readUInt32LE() >>> 4 === SKIPPABLE_MAGIC) yield* skipFrame();
      else throw new Error("other data follows a frame");
      this.#inFrame = false;
    }
  }
}

function* skipFrame(): Parser {
  for (let left = (yield 4).readUInt32LE(); left > 0; left -= SKIP_BYTES) yield Math.min(left, SKIP_BYTES);
}

function* unpackFrame(magic: Buffer, onOutput: (bytes: Buffer) => void): Parser {
  const hash = create64();
  const library = new Decompress((bytes) => {
    hash.update(bytes);
    onOutput(Buffer.from(bytes));
  });

  const descriptor = yield 1;
  const { restBytes, hasChecksum } = describeHeader(descriptor[0]!);
  library.push(Buffer.concat([magic, descriptor, yield restBytes]));
  for (let isLast = false; !isLast;) {
    const header = yield 3;
    const bits = header.readUIntLE(0, 3);
    isLast = (bits & 1) === 1;
    library.push(Buffer.concat([header, yield ((bits >> 1) & 3) === RUN_LENGTH_BLOCK ? 1 : bits >> 3]));
  }
  const checksum = yield hasChecksum ? 4 : 0;
  library.push(checksum, true);
  if (hasChecksum && checksum.readUInt32LE() !== Number(BigInt.asUintN(32, hash.digest()))) {
    throw new Error("its checksum does not match");
  }
}

function describeHeader(descriptor: number) {
  const singleSegment = (descriptor >> 5) & 1;
  const windowBytes = 1 - singleSegment;
  const dictionaryIdBytes = [0, 1, 2, 4][descriptor & 3]!;
  const contentSizeBytes = [singleSegment, 2, 4, 8][descriptor >> 6]!;
  return {
    restBytes: windowBytes + dictionaryIdBytes + contentSizeBytes,
    hasChecksum: (descriptor & 4) !== 0,
  };
}
