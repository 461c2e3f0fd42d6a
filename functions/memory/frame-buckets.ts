import { type Batch, decodeBatch, encodeBatch } from "../../core/codec/frames.ts";
import type { Extent, SpillFile } from "./spill-file.ts";
import type { Workspace } from "./workspace.ts";

/** Numbered lists of frames. They stay in memory up to an allowance, and go to one temporary file after that. */
export class FrameBuckets {
  readonly #space: Workspace;
  readonly #buckets: (Buffer | Extent)[][] = [];
  #allowance: number;
  #file: SpillFile | undefined;

  constructor(space: Workspace, allowance = 0) {
    this.#space = space;
    this.#allowance = allowance;
  }

  addFrame(bucket: number, frame: Buffer): void {
    this.#allowance -= frame.length;
    const entry = this.#allowance >= 0 ? frame : (this.#file ??= this.#space.openSpillFile()).append(frame);
    (this.#buckets[bucket] ??= []).push(entry);
  }

  add(bucket: number, batch: Batch): void {
    this.addFrame(bucket, encodeBatch(batch, this.#space.classes, bucket));
  }

  *frames(bucket: number): Generator<Buffer> {
    for (const entry of this.#buckets[bucket] ?? [])
      yield Buffer.isBuffer(entry) ? entry : this.#file!.read(entry);
  }

  *batches(bucket: number): Generator<Batch> {
    for (const frame of this.frames(bucket)) yield decodeBatch(frame, this.#space.classes);
  }

  close(): void {
    this.#buckets.length = 0;
    this.#file?.close();
  }
}
