import { joinArrays } from "../../core/arrays.ts";
import { FRAME_BYTES } from "../../core/codec/slices.ts";
import type { PairBatch } from "../../core/codec/frames.ts";
import type { JoinType } from "../../core/plan.ts";
import { estimateBytes } from "../../core/size.ts";
import { HashSpill, SPILL_BUCKETS } from "../memory/hash-spill.ts";
import { RecordHolder } from "../memory/record-holder.ts";
import type { Feed, Outlet, Sink } from "../pipeline/sink.ts";
import { KeyTable } from "./key-table.ts";
import { arrangeByKey } from "./keyed-rows.ts";
import { type OperatorRun, replay } from "./operator-run.ts";

/** Below this, a bucket that is still too large is mostly one key. */
const MAX_DEPTH = 2;

/** What a join emits, in terms of the side it holds in memory and the side it streams past that. */
interface Emitter {
  readonly matched: ((key: unknown, streamed: unknown, held: unknown) => void) | undefined;
  readonly onlyStreamed: ((key: unknown, streamed: unknown) => void) | undefined;
  readonly onlyHeld: ((key: unknown, held: unknown) => void) | undefined;
}

function emitterFor(type: JoinType, holdLeft: boolean, out: Outlet): Emitter {
  if (type === "anti")
    return { matched: undefined, onlyStreamed: (key, left) => out.put(key, left), onlyHeld: undefined };
  const onlyLeft =
    type === "left" || type === "full"
      ? (key: unknown, left: unknown) => out.put(key, [left, undefined])
      : undefined;
  const onlyRight =
    type === "right" || type === "full"
      ? (key: unknown, right: unknown) => out.put(key, [undefined, right])
      : undefined;
  return holdLeft
    ? {
        matched: (key, right, left) => out.put(key, [left, right]),
        onlyStreamed: onlyRight,
        onlyHeld: onlyLeft,
      }
    : {
        matched: (key, left, right) => out.put(key, [left, right]),
        onlyStreamed: onlyLeft,
        onlyHeld: onlyRight,
      };
}

/** A sink that looks each streamed pair up among the held ones. */
class Probe implements Sink {
  readonly code = { pair: "sink.probe(key, value);" };
  readonly #table = new KeyTable();
  readonly #values: readonly unknown[];
  readonly #order: Uint32Array;
  readonly #starts: Uint32Array;
  readonly #keysMet: Uint8Array;
  readonly #emitter: Emitter;
  readonly #out: Outlet;

  constructor(held: PairBatch, emitter: Emitter, out: Outlet) {
    ({
      values: this.#values,
      order: this.#order,
      starts: this.#starts,
    } = arrangeByKey([held], this.#table)[0]!);
    this.#keysMet = new Uint8Array(this.#table.keys.length);
    this.#emitter = emitter;
    this.#out = out;
  }

  /** Returns whether the key is held. */
  probe(key: unknown, value: unknown): boolean {
    const { matched, onlyStreamed } = this.#emitter;
    const n = this.#table.indexOf(key, false);
    if (n < 0) {
      onlyStreamed?.(key, value);
      return false;
    }
    this.#keysMet[n] = 1;
    if (matched)
      for (let i = this.#starts[n]!; i < this.#starts[n + 1]!; i++)
        matched(key, value, this.#values[this.#order[i]!]);
    return true;
  }

  async ready(): Promise<void> {
    return this.#out.ready();
  }

  finish(): void {
    const { onlyHeld } = this.#emitter;
    if (!onlyHeld) return;
    this.#table.keys.forEach((key, n) => {
      if (this.#keysMet[n]) return;
      for (let i = this.#starts[n]!; i < this.#starts[n + 1]!; i++)
        onlyHeld(key, this.#values[this.#order[i]!]);
    });
  }
}

/** A hash join. The right side is held in memory, unless the caller knows that the left is smaller. */
export function join(run: OperatorRun, type: JoinType, leftIsSmaller: boolean): Promise<void> {
  const [left, right] = run.inputs as [Feed, Feed];
  const holdLeft = leftIsSmaller && type !== "anti";
  const emitter = emitterFor(type, holdLeft, run.out);
  return holdLeft ? hashJoin(run, left, right, emitter, 0) : hashJoin(run, right, left, emitter, 0);
}

async function hashJoin(
  run: OperatorRun,
  toHold: Feed,
  toStream: Feed,
  emitter: Emitter,
  depth: number,
): Promise<void> {
  const { space, site } = run;
  let held: HashSpill | undefined;
  // The table and the arrangement will take about as much again.
  const holder = new RecordHolder("pairs", space, space.limit / 2, (rows) =>
    (held ??= new HashSpill(space, depth)).add(rows),
  );
  await toHold(holder);
  if (held === undefined) {
    const probe = new Probe(holder.take(), emitter, run.out);
    await toStream(probe);
    return probe.finish();
  }

  holder.flush();
  const streamed = new HashSpill(space, depth);
  const divider = new RecordHolder("pairs", space, Math.min(space.limit / 2, 8 * FRAME_BYTES), (rows) =>
    streamed.add(rows),
  );
  await toStream(divider);
  divider.flush();
  for (let bucket = 0; bucket < SPILL_BUCKETS; bucket++) {
    if (depth + 1 === MAX_DEPTH)
      await joinInChunks(run, held.batches(bucket), () => streamed.batches(bucket), emitter);
    else
      await hashJoin(
        run,
        replay(site, held.batches(bucket)),
        replay(site, streamed.batches(bucket)),
        emitter,
        depth + 1,
      );
  }
  held.close();
  streamed.close();
}

/** Holds one side a chunk at a time and streams the other past each, so that no key need fit in memory. */
async function joinInChunks(
  { out, space }: OperatorRun,
  toHold: Iterable<PairBatch>,
  toStream: () => Iterable<PairBatch>,
  emitter: Emitter,
): Promise<void> {
  // A streamed pair is unmatched only if every chunk lacks its key, so that is settled last.
  const matchedInBatch: Uint8Array[] = [];
  async function eachStreamed(visit: (key: unknown, value: unknown, matched: Uint8Array, i: number) => void) {
    let batch = 0;
    for (const { keys, values } of toStream()) {
      const matched = (matchedInBatch[batch++] ??= new Uint8Array(keys.length));
      for (let i = 0; i < keys.length; i++) visit(keys[i], values[i], matched, i);
      await out.ready();
    }
  }

  for (const chunk of chunksOf(toHold, space.limit / 2)) {
    const probe = new Probe(chunk, { ...emitter, onlyStreamed: undefined }, out);
    await eachStreamed((key, value, matched, i) => (matched[i]! |= Number(probe.probe(key, value))));
    probe.finish();
  }
  const { onlyStreamed } = emitter;
  if (onlyStreamed) await eachStreamed((key, value, matched, i) => matched[i] || onlyStreamed(key, value));
}

function* chunksOf(batches: Iterable<PairBatch>, limit: number): Generator<PairBatch> {
  let pending: PairBatch[] = [];
  let bytes = 0;
  const joined = () => ({
    keys: joinArrays(pending.map(({ keys }) => keys)),
    values: joinArrays(pending.map(({ values }) => values)),
  });
  for (const batch of batches) {
    pending.push(batch);
    bytes += estimateBytes(batch.keys) + estimateBytes(batch.values);
    if (bytes < limit) continue;
    yield joined();
    pending = [];
    bytes = 0;
  }
  if (pending.length > 0) yield joined();
}
