import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeFully } from "../write-fully.ts";

/** The memory that a store's writers share for bytes that wait to be uploaded. */
export interface BacklogBudget {
  freeBytes: number;
}

/** The bytes of one part, from being written until being uploaded: in memory while the budget lasts, then on disk. */
export class PendingPart {
  size = 0;
  readonly #budget: BacklogBudget;
  #chunks: Uint8Array[] = [];
  #bytesInMemory = 0;
  #overflow: number | undefined;

  constructor(budget: BacklogBudget) {
    this.#budget = budget;
  }

  append(bytes: Uint8Array): void {
    if (this.#overflow === undefined && bytes.length <= this.#budget.freeBytes) {
      this.#chunks.push(bytes);
      this.#bytesInMemory += bytes.length;
      this.#budget.freeBytes -= bytes.length;
    } else {
      writeFully((this.#overflow ??= openNamelessFile()), bytes, "data on its way to S3");
    }
    this.size += bytes.length;
  }

  /** Hands over the bytes in one buffer, and lets go of them. */
  take(): Buffer {
    const bytes = Buffer.allocUnsafe(this.size);
    let filled = 0;
    for (const chunk of this.#chunks) {
      bytes.set(chunk, filled);
      filled += chunk.length;
    }
    if (this.#overflow !== undefined)
      filled += readSync(this.#overflow, bytes, filled, this.size - filled, 0);
    this.discard();
    if (filled < this.size) throw new Error("A temporary file of data on its way to S3 came back short");
    return bytes;
  }

  discard(): void {
    if (this.#overflow !== undefined) closeSync(this.#overflow);
    this.#budget.freeBytes += this.#bytesInMemory;
    this.#overflow = undefined;
    this.#chunks = [];
    this.#bytesInMemory = 0;
  }
}

/** The system frees such a file when it is closed, even if the worker is killed. */
function openNamelessFile(): number {
  const path = join(tmpdir(), `flashover-upload-${randomUUID()}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}
