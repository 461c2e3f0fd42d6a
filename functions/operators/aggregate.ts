import { copyValue } from "../../core/codec/copy.ts";
import type { Aggregator, UserFunction } from "../../core/plan.ts";
import { estimateBytes } from "../../core/size.ts";
import { Gauge } from "../memory/gauge.ts";
import { HashSpill, MAX_SPILL_DEPTH, SPILL_BUCKETS } from "../memory/hash-spill.ts";
import { freshArray, type Held } from "../memory/record-holder.ts";
import type { Workspace } from "../memory/workspace.ts";
import { gotPromise } from "../pipeline/blame.ts";
import { BATCH_LENGTH, emit, type Sink } from "../pipeline/sink.ts";
import { KeyTable } from "./key-table.ts";
import { type OperatorRun, replay } from "./operator-run.ts";

/** An aggregator with the source of its functions. */
export type LoadedAggregator = Aggregator & { readonly source: string };

/** A sink that keeps one total for each key, and hands them over when they outgrow memory. */
class Totals implements Sink {
  readonly code: Sink["code"];
  readonly calls: string;
  readonly create: UserFunction | undefined;
  readonly copyZero: () => unknown;
  readonly add: UserFunction;
  readonly space: Workspace;
  readonly gauge: Gauge;
  table = new KeyTable();
  totals = freshArray<unknown>();
  ready?: () => Promise<void>;
  readonly #onFull: (held: Held) => void;

  constructor(aggregator: LoadedAggregator, space: Workspace, limit: number, onFull: (held: Held) => void) {
    const { zero, create, add, source } = aggregator;
    const first = zero ? "(0, sink.add)(sink.copyZero(), held)" : create ? "(0, sink.create)(held)" : "held";
    this.code = {
      pair: `
        const index = sink.table.indexOf(key, true), totals = sink.totals, held = sink.space.hold(value);
        if (index < totals.length) totals[index] = (0, sink.add)(totals[index], held);
        else totals.push(${first});
        if (--sink.gauge.countdown === 0) sink.measure();`,
    };
    this.calls = source;
    this.create = create;
    this.copyZero = () => copyValue(zero?.value, space.classes);
    this.add = add;
    this.space = space;
    this.gauge = new Gauge(limit);
    this.#onFull = onFull;
  }

  measure(): void {
    // Handing over a lone total would only move the problem.
    if (this.gauge.isFull(this.#bytes()) && this.totals.length > 1) this.#onFull(this.take());
  }

  take(): Held {
    const held = { keys: this.table.keys, values: this.totals, bytes: this.#bytes() };
    this.table = new KeyTable();
    this.totals = freshArray();
    return held;
  }

  #bytes(): number {
    return this.table.bytes + estimateBytes(this.totals);
  }
}

/** Merges totals, where the aggregator itself takes values. */
export const merging = ({ merge, source }: LoadedAggregator): LoadedAggregator => ({
  add: merge,
  merge,
  source: `merge ${source}`,
});

/** Before a shuffle. It never spills: when memory is full, the totals so far go on to the reducers. */
export async function aggregatePartly(run: OperatorRun, aggregator: LoadedAggregator): Promise<void> {
  const { out, space } = run;
  const sink = new Totals(aggregator, space, space.limit, ({ keys, values }) => out.putAll(keys, values));
  sink.ready = async () => out.ready();
  await run.inputs[0]!(sink);
  await emitTotals(run, sink.take());
}

export async function aggregate(run: OperatorRun, aggregator: LoadedAggregator, depth = 0): Promise<void> {
  const { space } = run;
  let spill: HashSpill | undefined;
  const limit = depth < MAX_SPILL_DEPTH ? space.limit : Infinity;
  const sink = new Totals(aggregator, space, limit, (held) =>
    (spill ??= new HashSpill(space, depth)).add(held),
  );
  await run.inputs[0]!(sink);
  if (spill === undefined) return emitTotals(run, sink.take());

  spill.add(sink.take());
  for (let bucket = 0; bucket < SPILL_BUCKETS; bucket++) {
    await aggregate(
      { ...run, inputs: [replay(run.site, spill.batches(bucket))] },
      merging(aggregator),
      depth + 1,
    );
  }
  spill.close();
}

async function emitTotals({ out, site }: OperatorRun, { keys, values }: Held): Promise<void> {
  for (let start = 0; start < keys.length; start += BATCH_LENGTH) {
    const totals = values.slice(start, start + BATCH_LENGTH);
    if (totals.some((total) => total instanceof Promise)) throw gotPromise(site);
    await emit(out, { keys: keys.slice(start, start + BATCH_LENGTH), values: totals });
  }
}
