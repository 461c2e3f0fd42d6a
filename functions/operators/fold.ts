import type { Fold } from "../../core/plan.ts";
import { gotPromise } from "../pipeline/blame.ts";
import { emitAll } from "../pipeline/sink.ts";
import type { OperatorRun } from "./operator-run.ts";

/** Reduces a partition to one value. Most actions end in this. */
export async function fold(
  { inputs, out, site, space }: OperatorRun,
  { zero, add, finish }: Fold,
  source: string,
): Promise<void> {
  const sink = {
    code: { record: "sink.total[0] = (0, sink.add)(sink.total[0], sink.space.hold(record));" },
    calls: source,
    add,
    space,
    // In an array of its own, a number is updated without being boxed.
    total: Array.of(zero),
  };
  await inputs[0]!(sink);
  const [total] = sink.total;
  if (total instanceof Promise) throw gotPromise(site);
  await emitAll(out, finish ? finish(total) : [total]);
}
