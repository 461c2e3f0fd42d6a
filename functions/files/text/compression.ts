import { pipeline } from "node:stream";
import type { SplitSource } from "../split-source.ts";

type Bytes = AsyncIterable<Buffer>;

export interface Compression {
  readonly name: string;
  readonly signature: RegExp;
  decompress(compressed: Bytes): Bytes;
}

// Signatures are in hexadecimal. They decide, not extensions: Firehose omits ".gz", and browsers unpack files but keep it.
const COMPRESSIONS: readonly Compression[] = [
  { name: "gzip", signature: /^1f8b/, decompress: gunzip },
  { name: "zstd", signature: /^(28b52ffd|5.2a4d18)/, decompress: unzstd },
  { name: "bzip2", signature: /^425a683.(314159265359|177245385090)/, decompress: bunzip2 },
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

/** Blames the file for the decompressor's errors, and lets those of the store through to be retried. */
export async function* decompress(source: SplitSource, compression: Compression, compressed: Bytes): Bytes {
  let storeError: unknown;
  async function* watched() {
    const chunks = compressed[Symbol.asyncIterator]();
    const next = () => chunks.next().catch((error: unknown) => Promise.reject((storeError = error)));
    try {
      for (let step = await next(); !step.done; step = await next()) yield step.value;
    } finally {
      await chunks.return?.();
    }
  }
  let offset = 0;
  try {
    for await (const chunk of compression.decompress(watched())) {
      offset += chunk.length;
      yield chunk;
    }
  } catch (error) {
    const reason = `the ${compression.name} data is damaged or cut short (${(error as Error).message})`;
    throw storeError ?? source.badFile(reason, `after ${offset} unpacked bytes`);
  }
}

async function* gunzip(compressed: Bytes): Bytes {
  const { createGunzip } = await import("node:zlib");
  // The iterator throws whatever the callback would be told.
  yield* pipeline(compressed, createGunzip({ chunkSize: 256 * 1024 }), () => {});
}

async function* unzstd(compressed: Bytes): Bytes {
  const { Decompress } = await import("fzstd");
  const output: Buffer[] = [];
  const decoder = new Decompress((bytes) => output.push(Buffer.from(bytes)));
  for await (const sip of inSips(compressed)) {
    decoder.push(sip);
    yield* output.splice(0);
  }
  decoder.push(new Uint8Array(), true);
  yield* output;
}

async function* bunzip2(compressed: Bytes): Bytes {
  const { default: createDecoder } = await import("unbzip2-stream");
  const output: Buffer[] = [];
  // With no listener for "error", this synchronous stream throws from `write` and `end`.
  const decoder = createDecoder().on("data", (bytes: Buffer) => output.push(bytes));
  for await (const sip of inSips(compressed)) {
    decoder.write(sip);
    yield* output.splice(0);
  }
  decoder.end();
  yield* output;
}

/** These decoders unpack all that they are given at once, so they are given little. */
async function* inSips(compressed: Bytes): Bytes {
  const SIP_BYTES = 4096;
  for await (const chunk of compressed) {
    for (let at = 0; at < chunk.length; at += SIP_BYTES) yield chunk.subarray(at, at + SIP_BYTES);
  }
}
