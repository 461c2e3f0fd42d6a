import type { UserFunction } from "../../core/plan.ts";
import { RecordBuffer } from "../memory/record-buffer.ts";
import { checkIterable } from "../pipeline/blame.ts";
import { emitAll } from "../pipeline/sink.ts";
import type { OperatorRun } from "./operator-run.ts";

/** Computes every input in full, and lends `use` an iterable of each. */
export async function withPartitions(
  run: OperatorRun,
  use: (partitions: Iterable<unknown>[]) => Promise<void>,
): Promise<void> {
  const [input, ...inputs] = run.inputs;
  if (input === undefined) return use([]);
  const buffer = new RecordBuffer(run.space);
  await input(buffer.sink);
  return buffer.drain((first) => withPartitions({ ...run, inputs }, (rest) => use([first, ...rest])));
}

export function mapPartitions(run: OperatorRun, fn: UserFunction, partition: number): Promise<void> {
  return withPartitions(run, async (partitions) => {
    const records = await fn(partition, ...partitions);
    if (!(Symbol.asyncIterator in Object(records))) checkIterable(run.site, records);
    await emitAll(run.out, records as Iterable<unknown>);
  });
}
