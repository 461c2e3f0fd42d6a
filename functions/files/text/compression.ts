import type { SplitSource } from "../split-source.ts";

type Bytes = AsyncIterable<Buffer>;

interface Decoder {
  write(compressed: Buffer): unknown;
  end(): unknown;
}

export interface Compression {
  readonly name: string;
  readonly signature: RegExp;
  /** A decoder unpacks all that it is given at once, so it is given little at a time. */
  readonly sipBytes: number;
  open(onOutput: (bytes: Buffer) => void): Promise<Decoder>;
}

// Signatures are in hexadecimal. They decide, not extensions: Firehose omits ".gz", and browsers unpack files but keep it.
const COMPRESSIONS: readonly Compression[] = [
  { name: "gzip", signature: /^1f8b/, sipBytes: 64 * 1024, open: openGzip },
  { name: "zstd", signature: /^(28b52ffd|5.2a4d18)/, sipBytes: 4096, open: openZstd },
  { name: "bzip2", signature: /^425a683.(314159265359|177245385090)/, sipBytes: 4096, open: openBzip2 },
];

const NOT_TEXT: readonly (readonly [RegExp, string])[] = [
  [/^504b0304/, "a ZIP archive or an Excel workbook. Unpack it, or save it as CSV"],
  [/^d0cf11e0/, "an Excel or other Office file. Save it as CSV"],
  [/^5041523115/, "Parquet. Read it with parquetFile"],
  [
    /^(fd377a585a|04224d18|ff060000734e)/,
    "compressed with xz, LZ4 or Snappy. Only gzip, zstd and bzip2 can be read",
  ],
];

/** Tells from a file's first bytes how it is compressed, and refuses the files that are often mistaken for text. */
export function compressionOf(source: SplitSource, firstBytes: Buffer): Compression | undefined {
  const hex = firstBytes.toString("hex", 0, 10);
  const notText = NOT_TEXT.find(([signature]) => signature.test(hex));
  if (notText) throw source.badFile(`this is not text, but ${notText[1]}`);
  return COMPRESSIONS.find(({ signature }) => signature.test(hex));
}

/** Gives all that can be unpacked before it fails, so that every attempt at a damaged file skips the same records. */
export async function* decompress(source: SplitSource, compression: Compression, compressed: Bytes): Bytes {
  const output: Buffer[] = [];
  let unpacked = 0;
  let failure: Error | undefined;
  const decoder = await compression.open((bytes) => {
    unpacked += bytes.length;
    source.scope.metrics.unpackedBytes += bytes.length;
    output.push(bytes);
  });
  const attempt = async (step: () => unknown) => {
    try {
      await step();
    } catch (error) {
      failure = error as Error;
    }
  };
  for await (const sip of inSips(compressed, compression.sipBytes)) {
    // zlib unpacks this sip on its own thread while the last one's records are worked on.
    const ready = output.splice(0);
    const unpacking = attempt(() => decoder.write(sip));
    yield* ready;
    await unpacking;
    if (failure) break;
  }
  if (!failure) await attempt(() => decoder.end());
  yield* output;
  if (failure) {
    const reason = `the ${compression.name} data is damaged or cut short (${failure.message})`;
    throw source.badFile(reason, `after ${unpacked} unpacked bytes`);
  }
}

/** Pieces of exactly this size, but for the last, however the store delivers them. */
async function* inSips(chunks: Bytes, size: number): Bytes {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    for (; rest.length >= size; rest = rest.subarray(size)) yield rest.subarray(0, size);
  }
  if (rest.length > 0) yield rest;
}

async function openGzip(onOutput: (bytes: Buffer) => void): Promise<Decoder> {
  const { createGunzip } = await import("node:zlib");
  const gunzip = createGunzip({ chunkSize: 512 * 1024 }).on("data", onOutput);
  // zlib reports a failure by event, and then never calls back.
  let fail: (error: Error) => void;
  gunzip.on("error", (error) => fail(error));
  const step = (start: (done: () => void) => void) =>
    new Promise<void>((resolve, reject) => {
      fail = reject;
      start(resolve);
    });
  return {
    write: (bytes) => step((done) => gunzip.write(bytes, (error) => (error ? fail(error) : done()))),
    end: () => step((done) => (gunzip.closed ? done() : gunzip.end().once("close", done))),
  };
}

async function openZstd(onOutput: (bytes: Buffer) => void): Promise<Decoder> {
  const { ZstdDecoder } = await import("./zstd.ts");
  return new ZstdDecoder(onOutput);
}

async function openBzip2(onOutput: (bytes: Buffer) => void): Promise<Decoder> {
  const { default: createDecoder } = await import("unbzip2-stream");
  // With no listener for "error", this synchronous stream throws from `write` and `end`.
  return createDecoder().on("data", onOutput);
}
