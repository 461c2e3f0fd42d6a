import { gather } from "../../core/arrays.ts";
import { slicesOf } from "../../core/codec/slices.ts";
import type { FrameBuckets } from "./frame-buckets.ts";
import type { Held } from "./record-holder.ts";

/** Positions ordered by label and, within a label, as they were. Label `n` has `starts[n]` up to `starts[n + 1]`. */
export function countingSort(
  labels: Int32Array,
  labelCount: number,
): { order: Uint32Array; starts: Uint32Array } {
  const starts = new Uint32Array(labelCount + 1);
  for (let i = 0; i < labels.length; i++) starts[labels[i]!]!++;
  for (let label = 0; label < labelCount; label++) starts[label + 1]! += starts[label]!;
  const order = new Uint32Array(labels.length);
  for (let i = labels.length - 1; i >= 0; i--) order[--starts[labels[i]!]!] = i;
  return { order, starts };
}

/** Encodes held records into the buckets that `place` chooses from their keys, keeping their order. */
export function scatter(
  held: Held,
  into: FrameBuckets,
  bucketCount: number,
  place: (key: unknown) => number,
): void {
  const { keys, values } = held;
  const targets = new Int32Array(values.length);
  for (let i = 0; i < targets.length; i++) targets[i] = place(keys[i]);
  const { order, starts } = countingSort(targets, bucketCount);
  for (let bucket = 0; bucket < bucketCount; bucket++) {
    const first = starts[bucket]!;
    const count = starts[bucket + 1]! - first;
    for (const [start, end] of slicesOf(count, (held.bytes * count) / values.length)) {
      const pick = (column: unknown[]) => gather(column, order, first + start, first + end);
      into.add(
        bucket,
        keys.length > 0 ? { keys: pick(keys), values: pick(values) } : { records: pick(values) },
      );
    }
  }
}
