// Fetches the chosen columns of row groups in few requests and bounded memory, whatever their size.
import type { CompressionCodec } from "hyparquet";
import { sumOf } from "../../../core/arrays.ts";
import type { ParquetSource } from "../../../core/files/parquet/footer.ts";

interface Range {
  readonly start: number;
  readonly end: number;
}

/** One leaf column within one row group. */
export interface Chunk extends Range {
  readonly codec: CompressionCodec;
  readonly uncompressedBytes: number;
}

export interface RowGroupPlan {
  readonly index: number;
  readonly firstRow: number;
  readonly rows: number;
  readonly chunks: readonly Chunk[];
}

type Read = ParquetSource["read"];

/** About how much of the file is held at once. */
const HELD_BYTES = 32 << 20;
/** Writers leave small gaps between chunks, which are not worth another request. */
const MAX_GAP_BYTES = 1024;

/** The bytes of one chunk, front to back. */
export class ChunkStream {
  readonly #read: Read;
  readonly #end: number;
  readonly #windowBytes: number;
  #fetchedTo: number;
  #held: Buffer = Buffer.alloc(0);

  constructor(read: Read, { start, end }: Range, windowBytes: number) {
    this.#read = read;
    this.#end = end;
    this.#windowBytes = windowBytes;
    this.#fetchedTo = start;
  }

  /** The next bytes: at least `length` of them, unless the chunk ends first. */
  async peek(length: number): Promise<Buffer> {
    if (this.#held.length < length && this.#fetchedTo < this.#end) {
      const start = this.#fetchedTo;
      this.#fetchedTo = Math.min(this.#end, start + Math.max(length - this.#held.length, this.#windowBytes));
      const more = await this.#read(start, this.#fetchedTo);
      this.#held = this.#held.length === 0 ? more : Buffer.concat([this.#held, more]);
    }
    return this.#held;
  }

  skip(length: number): void {
    this.#held = this.#held.subarray(length);
  }
}

const sizeOf = (group: RowGroupPlan) => sumOf(group.chunks.map(({ start, end }) => end - start));

/** Small row groups are fetched several at a time. A large one is read through a window on each column. */
export async function* fetchRowGroups(
  source: ParquetSource,
  groups: readonly RowGroupPlan[],
): AsyncGenerator<[RowGroupPlan, ChunkStream[]]> {
  for (const run of packIntoRuns(groups)) {
    const large = sizeOf(run[0]!) > HELD_BYTES;
    const read = large
      ? source.read.bind(source)
      : await prefetch(
          source,
          run.flatMap(({ chunks }) => chunks),
        );
    for (const group of run) {
      const windowBytes = large ? Math.ceil(HELD_BYTES / group.chunks.length) : Infinity;
      yield [group, group.chunks.map((chunk) => new ChunkStream(read, chunk, windowBytes))];
    }
  }
}

function packIntoRuns(groups: readonly RowGroupPlan[]): RowGroupPlan[][] {
  const runs: RowGroupPlan[][] = [];
  let bytes = Infinity;
  for (const group of groups) {
    bytes += sizeOf(group);
    if (bytes > HELD_BYTES) {
      runs.push([]);
      bytes = sizeOf(group);
    }
    runs.at(-1)!.push(group);
  }
  return runs;
}

/** Fetches ranges, neighbours together, and gives a function that reads within any of them. */
async function prefetch(source: ParquetSource, ranges: readonly Range[]): Promise<Read> {
  const spans: { start: number; end: number }[] = [];
  for (const { start, end } of ranges.toSorted((a, b) => a.start - b.start)) {
    const last = spans.at(-1);
    if (last && start <= last.end + MAX_GAP_BYTES) last.end = Math.max(last.end, end);
    else spans.push({ start, end });
  }
  const fetched = await Promise.all(spans.map(({ start, end }) => source.read(start, end)));
  return async (start, end) => {
    const index = spans.findLastIndex((span) => span.start <= start);
    const offset = spans[index]!.start;
    return fetched[index]!.subarray(start - offset, end - offset);
  };
}
