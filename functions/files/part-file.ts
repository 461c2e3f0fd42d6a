import { once } from "node:events";
import type { ObjectWriter } from "../../core/store/object-store.ts";
import type { TaskScope } from "../task-scope.ts";
import type { FileEncoder, FormatWriter } from "./format-writer.ts";

const GZIP_BACKLOG_BYTES = 1 << 20;

export type Compressor = (writer: ObjectWriter) => ObjectWriter;

/** One output file on its way to the staging folder. */
export class PartFile {
  readonly encoder: FileEncoder;
  readonly #writer: ObjectWriter;
  size = 0;

  constructor(
    stored: ObjectWriter,
    format: FormatWriter,
    compress: Compressor | undefined,
    scope: TaskScope,
  ) {
    const counted: ObjectWriter = {
      write: (bytes) => {
        this.size += bytes.length;
        scope.metrics.outputBytes += bytes.length;
        stored.write(bytes);
      },
      ready: () => stored.ready(),
      close: () => stored.close(),
      abort: () => stored.abort(),
    };
    this.#writer = compress?.(counted) ?? counted;
    this.encoder = format.open(this.#writer);
  }

  ready(): Promise<void> {
    return this.#writer.ready();
  }

  async close(): Promise<void> {
    await this.encoder.end();
    await this.#writer.close();
  }

  abort(): Promise<void> {
    return this.#writer.abort();
  }
}

/** Writes one gzip member, since some readers stop after the first. */
export async function loadGzip(): Promise<Compressor> {
  const { createGzip } = await import("node:zlib");
  return (writer) => {
    const gzip = createGzip({ chunkSize: 256 * 1024 });
    const copied = (async () => {
      for await (const chunk of gzip) {
        writer.write(chunk as Buffer);
        await writer.ready();
      }
    })();
    copied.catch(() => {}); // Reported by `ready` or `close`.
    return {
      write: (bytes) => void gzip.write(bytes),
      ready: async () => {
        if (gzip.destroyed) await copied;
        if (gzip.writableLength > GZIP_BACKLOG_BYTES) await once(gzip, "drain").catch(() => copied);
      },
      close: async () => {
        gzip.end();
        await copied;
        await writer.close();
      },
      abort: async () => {
        gzip.destroy();
        await copied.catch(() => {});
        await writer.abort();
      },
    };
  };
}
