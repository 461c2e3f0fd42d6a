import type { Readable } from "node:stream";
import { GetObjectCommand, type GetObjectCommandOutput, type S3Client } from "@aws-sdk/client-s3";
import { PermanentError } from "../../errors.ts";
import { ObjectChangedError, ObjectMissingError } from "../object-store.ts";
import { type Address, pathOf } from "./address.ts";
import { refusalOf, type S3Connection } from "./connection.ts";

export interface DownloadOptions {
  readonly start: number;
  /** Undefined for the whole object, whose size the first reply tells. */
  readonly end?: number;
  readonly version?: string | undefined;
  readonly signal?: AbortSignal;
}

/**
 * Fills one buffer with one range of an object, starting at once. Retries and racing requests ask only for what
 * is still missing, and all must see the same version of the object.
 */
export class Download {
  /** Resolves with all of the range. */
  readonly done: Promise<Buffer>;
  readonly #s3: S3Connection;
  readonly #address: Address;
  readonly #start: number;
  #version: string | undefined;
  #buffer: Buffer | undefined;
  #received = 0;
  #onProgress: (() => void) | undefined;

  constructor(s3: S3Connection, address: Address, { start, end, version, signal }: DownloadOptions) {
    this.#s3 = s3;
    this.#address = address;
    this.#start = start;
    this.#version = version;
    if (end !== undefined) this.#buffer = Buffer.allocUnsafe(end - start);
    this.done = s3
      .race("read", address, (client, abortSignal) => this.#fetchRest(client, abortSignal), {
        signal,
        progress: () => this.#received,
        expectedBytes: () => this.#buffer?.length ?? 0,
      })
      .catch((error) => Promise.reject(translate(error, pathOf(address))));
    // A prefetched range may fail before anyone waits for it, or after its reader has left.
    this.done.catch(() => {});
  }

  /** The object's ETag, known at the latest once any bytes have come. */
  get version(): string | undefined {
    return this.#version;
  }

  /** Bytes `from` up to `to` of the range, as soon as they have come. */
  async slice(from: number, to: number): Promise<Buffer> {
    await new Promise((resolve, reject) => {
      this.#onProgress = () => this.#received >= to && resolve(undefined);
      this.#onProgress();
      this.done.then(resolve, reject);
    });
    // Finishing first frees the socket for reuse. A reader that left at its last byte would abort it.
    const buffer = to === this.#buffer!.length ? await this.done : this.#buffer!;
    return buffer.subarray(from, to);
  }

  async #fetchRest(client: S3Client, abortSignal: AbortSignal): Promise<Buffer> {
    let offset = this.#received;
    if (offset === this.#buffer?.length) return this.#buffer;
    // No range is valid in an empty object, so a whole one is first asked for without.
    const range = this.#buffer && `${this.#start + offset}-${this.#start + this.#buffer.length - 1}`;
    const command = new GetObjectCommand({
      ...this.#address,
      Range: range && `bytes=${range}`,
      IfMatch: this.#version,
    });
    const reply = await client.send(command, { abortSignal });
    const body = reply.Body as Readable;
    try {
      this.#check(reply, offset);
      const buffer = (this.#buffer ??= Buffer.allocUnsafe(reply.ContentLength!));
      for await (const chunk of body as AsyncIterable<Buffer>) {
        this.#s3.requests.downloadedBytes += chunk.length;
        // A racing request may be ahead, and the bytes that it delivered now belong to the reader.
        if (offset + chunk.length > this.#received) {
          this.#received += chunk.copy(buffer, this.#received, this.#received - offset);
          this.#onProgress?.();
        }
        offset += chunk.length;
      }
      if (offset < buffer.length)
        throw Object.assign(new Error("the reply ended early"), { code: "ECONNRESET" });
      return buffer;
    } finally {
      body.destroy();
    }
  }

  #check({ ETag, ContentRange, ContentLength = NaN }: GetObjectCommandOutput, offset: number): void {
    const path = pathOf(this.#address);
    if (unquoted((this.#version ??= ETag)) !== unquoted(ETag)) throw new ObjectChangedError(path);
    const firstByte = Number(/\d+/.exec(ContentRange ?? "0"));
    const wanted = this.#buffer ? this.#buffer.length - offset : ContentLength;
    if (firstByte !== this.#start + offset || !(ContentLength <= wanted)) {
      throw new PermanentError(`Cannot read ${path}: the server did not send the range that was asked for.`);
    }
    if (ContentLength < wanted) throw new ObjectMissingError(path);
  }
}

/** Some compatible stores quote an ETag in a header but not in a listing. */
const unquoted = (etag: string | undefined) => etag?.replaceAll('"', "");

function translate(error: unknown, path: string): unknown {
  const { code, status } = refusalOf(error);
  if (status === 412) return new ObjectChangedError(path, { cause: error });
  return code === "NoSuchKey" || status === 416 ? new ObjectMissingError(path, { cause: error }) : error;
}
