import { setImmediate as nextTurn } from "node:timers/promises";
import { GetObjectCommand, HeadObjectCommand, type HeadObjectCommandOutput } from "@aws-sdk/client-s3";
import { httpStatus } from "../../aws/failures.ts";
import { ObjectChangedError, type ReadOptions } from "../object-store.ts";
import type { Address } from "./address.ts";
import { refusalOf, type S3Connection } from "./connection.ts";
import { Download } from "./download.ts";

const CHUNK_BYTES = 2 ** 20;

/** Streams bytes in order, while the next few ranges download. */
export async function* readInRanges(
  s3: S3Connection,
  address: Address,
  { start, end, version }: ReadOptions,
): AsyncIterable<Buffer> {
  const { rangeBytes, prefetchRanges } = s3.tuning;
  const readerLeft = new AbortController();
  const ahead: { readonly download: Download; readonly size: number }[] = [];
  let requested = start;
  const requestUpTo = (count: number) => {
    while (ahead.length < count && requested < end) {
      const size = Math.min(rangeBytes, end - requested);
      const range = { start: requested, end: (requested += size) };
      ahead.push({
        download: new Download(s3, address, { ...range, version, signal: readerLeft.signal }),
        size,
      });
    }
  };

  try {
    // One range at first: its reply pins the version, and a reader that only wants a header stops there.
    requestUpTo(1);
    while (ahead.length > 0) {
      const { download, size } = ahead.shift()!;
      for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
        yield await download.slice(offset, Math.min(offset + CHUNK_BYTES, size));
        version = download.version;
        requestUpTo(prefetchRanges);
        // Sockets are read only when the event loop turns, which a reader with bytes at hand never lets it do.
        if (ahead.length > 0) await nextTurn();
      }
    }
  } finally {
    readerLeft.abort("the reader has left");
  }
}

export async function readWhole(s3: S3Connection, address: Address): Promise<Buffer> {
  for (let restartsLeft = 3; ; restartsLeft--) {
    try {
      return await new Download(s3, address, { start: 0 }).done;
    } catch (error) {
      // It was replaced between two requests. The caller asked for no version, so the new one will do.
      if (!(error instanceof ObjectChangedError) || restartsLeft === 0) throw error;
    }
  }
}

/** Undefined if there is no such object. A 403 is never taken for absence. */
export async function head(s3: S3Connection, address: Address): Promise<HeadObjectCommandOutput | undefined> {
  try {
    return await s3.race("read", address, (client, abortSignal) =>
      client.send(new HeadObjectCommand(address), { abortSignal }).catch(async (error) => {
        if (![400, 403].includes(httpStatus(error)!)) throw error;
        // A refusal of HEAD has no body. The same refusal of GET says why.
        const { Body } = await client.send(new GetObjectCommand({ ...address, Range: "bytes=0-0" }), {
          abortSignal,
        });
        await Body?.transformToByteArray();
        throw error;
      }),
    );
  } catch (error) {
    if (refusalOf(error).status === 404) return undefined;
    throw error;
  }
}
