import { setImmediate as nextTurn } from "node:timers/promises";
import type { Semaphore } from "../../concurrency.ts";
import type { ObjectWriter } from "../object-store.ts";
import { type Address, pathOf } from "./address.ts";
import type { S3Connection } from "./connection.ts";
import { deleteObject } from "./delete.ts";
import { MultipartUpload } from "./multipart-upload.ts";
import { type BacklogBudget, PendingPart } from "./pending-part.ts";
import { putObject } from "./put.ts";

/** Parts double in size this often, so that S3's 10,000 of them hold 62,000 times the first. */
const PARTS_PER_SIZE = 2000;

/** What bounds the memory of all of a store's writers together. */
export interface WriterMemory {
  readonly backlog: BacklogBudget;
  /** Weighs parts by their bytes. */
  readonly uploading: Semaphore;
}

/** Uploads an object as it is written: in one PUT if it stays within a part, otherwise part by part. */
export class S3Writer implements ObjectWriter {
  readonly #s3: S3Connection;
  readonly #address: Address;
  readonly #memory: WriterMemory;
  /** Aborted by the first failure, or by `abort`, with the error to report as its reason. */
  readonly #stopped = new AbortController();
  readonly #multipart: MultipartUpload;
  /** These never reject. */
  readonly #uploads = new Set<Promise<void>>();
  #part: PendingPart;
  #partIndex = 0;
  #closing: Promise<void> | undefined;

  constructor(s3: S3Connection, address: Address, memory: WriterMemory) {
    this.#s3 = s3;
    this.#address = address;
    this.#memory = memory;
    this.#multipart = new MultipartUpload(s3, address, this.#stopped.signal);
    this.#part = new PendingPart(memory.backlog);
  }

  write(bytes: Uint8Array): void {
    this.#stopped.signal.throwIfAborted();
    if (this.#closing) throw new Error(`${pathOf(this.#address)} was written to after it was closed`);
    for (let offset = 0; offset < bytes.length;) {
      // A full part waits for one more byte, so that the last part is never empty.
      if (this.#room === 0) this.#uploadPart();
      const piece = bytes.subarray(offset, offset + this.#room);
      this.#part.append(piece);
      offset += piece.length;
    }
  }

  async ready(): Promise<void> {
    // Uploads move only when the event loop turns.
    if (this.#uploads.size > 0) await nextTurn();
    while (this.#uploads.size > this.#s3.tuning.partsInFlight) await Promise.race(this.#uploads);
    this.#stopped.signal.throwIfAborted();
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#commit());
  }

  async abort(): Promise<void> {
    this.#stopped.abort(new Error(`Writing ${pathOf(this.#address)} was aborted`));
    if (this.#closing === undefined) return this.#discard();
    // Only after a close that succeeded is the object at this path known to be this writer's.
    const patienceMs = this.#s3.tuning.briefPatienceMs;
    await this.#closing.then(() => deleteObject(this.#s3, this.#address, { patienceMs })).catch(() => {});
  }

  get #room(): number {
    return this.#s3.tuning.partBytes * 2 ** Math.floor(this.#partIndex / PARTS_PER_SIZE) - this.#part.size;
  }

  async #commit(): Promise<void> {
    const { signal } = this.#stopped;
    const inParts = this.#partIndex > 0;
    if (inParts) this.#uploadPart();
    else this.#upload((bytes) => putObject(this.#s3, this.#address, bytes, signal));
    try {
      await Promise.all(this.#uploads);
      signal.throwIfAborted();
      if (inParts) await this.#multipart.complete();
    } catch (error) {
      await this.#discard();
      throw error;
    }
  }

  #uploadPart(): void {
    const index = this.#partIndex++;
    this.#upload((bytes) => this.#multipart.putPart(index, bytes));
  }

  /** Queues the current part, and begins the next. */
  #upload(send: (bytes: Buffer) => Promise<void>): void {
    const part = this.#part;
    this.#part = new PendingPart(this.#memory.backlog);
    const upload = this.#memory.uploading
      .run(async () => (this.#stopped.signal.aborted ? part.discard() : send(part.take())), part.size)
      .catch((error) => this.#stopped.abort(error))
      .finally(() => this.#uploads.delete(upload));
    this.#uploads.add(upload);
  }

  async #discard(): Promise<void> {
    this.#part.discard();
    await Promise.all(this.#uploads);
    await this.#multipart.abort();
  }
}
