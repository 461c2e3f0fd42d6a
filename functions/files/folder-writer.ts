import type { PairBatch } from "../../core/codec/frames.ts";
import { mapConcurrently } from "../../core/concurrency.ts";
import { FrameBuckets } from "../memory/frame-buckets.ts";
import { RecordHolder } from "../memory/record-holder.ts";
import { scatter } from "../memory/scatter.ts";
import type { Workspace } from "../memory/workspace.ts";
import type { PartFile } from "./part-file.ts";
import type { Router } from "./partition-folders.ts";

/** Each open file holds a descriptor or an upload's buffer. */
const OPEN_FILES = 8;

/**
 * Writes one file in each `partitionBy` folder, however many there are. The first few are written as their
 * records come. The records of the others wait, on disk if need be, and their files are written at the end.
 */
export class FolderWriter {
  readonly #route: Router;
  readonly #create: (folder: string) => PartFile;
  readonly #open = new Map<string, PartFile>();
  /** The bucket of each folder that waits. */
  readonly #waiting = new Map<string, number>();
  readonly #buckets: FrameBuckets;
  readonly #holder: RecordHolder;

  constructor(route: Router, create: (folder: string) => PartFile, space: Workspace) {
    this.#route = route;
    this.#create = create;
    this.#buckets = new FrameBuckets(space, space.limit / 2);
    this.#holder = new RecordHolder("pairs", space, space.limit / 2, (held) =>
      scatter(held, this.#buckets, this.#waiting.size, Number),
    );
  }

  add(record: unknown): void {
    const [folder, row] = this.#route(record);
    if (this.#open.size < OPEN_FILES && !this.#open.has(folder)) this.#open.set(folder, this.#create(folder));
    const file = this.#open.get(folder);
    if (file) return file.add(row);

    if (!this.#waiting.has(folder)) this.#waiting.set(folder, this.#waiting.size);
    const holder = this.#holder;
    holder.keys.push(this.#waiting.get(folder));
    holder.values.push(holder.space.hold(row));
    if (--holder.gauge.countdown === 0) holder.measure();
  }

  async ready(): Promise<void> {
    await Promise.all(Array.from(this.#open.values(), (file) => file.ready()));
  }

  async close(): Promise<void> {
    await mapConcurrently([...this.#open.values()], OPEN_FILES, (file) => file.close());
    this.#holder.flush();
    await mapConcurrently([...this.#waiting], OPEN_FILES, async ([folder, bucket]) => {
      const file = this.#create(folder);
      for (const batch of this.#buckets.batches(bucket) as Iterable<PairBatch>) {
        for (const row of batch.values) file.add(row);
        await file.ready();
      }
      await file.close();
    });
    this.#buckets.close();
  }
}
