import { once } from "node:events";
import { createGzip } from "node:zlib";
import type { ObjectWriter } from "../../core/store/object-store.ts";

const BACKLOG_BYTES = 1 << 20;

/** Compresses on zlib's own thread, into a single member, since some readers stop after the first. */
export function gzipWriter(writer: ObjectWriter): ObjectWriter {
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
    async ready() {
      if (gzip.destroyed) await copied;
      if (gzip.writableLength > BACKLOG_BYTES) await once(gzip, "drain").catch(() => copied);
    },
    async close() {
      gzip.end();
      await copied;
      await writer.close();
    },
    async abort() {
      gzip.destroy();
      await copied.catch(() => {});
      await writer.abort();
    },
  };
}
