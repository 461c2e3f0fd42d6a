import type { UserFunction } from "../../core/plan.ts";
import { RecordBuffer } from "../memory/record-buffer.ts";
import type { OperatorRun } from "./operator-run.ts";

/** While one slow call holds up the order, this many results for each lane may wait behind it. */
const WAITING_PER_LANE = 32;

interface Call {
  settled: boolean;
  result: unknown;
}

/** Keeps up to `concurrency` calls in flight, and emits their results in the order of the records. */
export async function mapAsync(
  { inputs, out, space }: OperatorRun,
  fn: UserFunction,
  concurrency: number,
): Promise<void> {
  const calls: Call[] = [];
  let inFlight = 0;
  let failure: { error: unknown } | undefined;
  let wake = () => {};
  const oneSettles = () => new Promise<void>((resolve) => (wake = resolve));

  function start(record: unknown): void {
    const result = fn(record);
    const pending = typeof (result as Partial<PromiseLike<unknown>> | undefined)?.then === "function";
    if (!pending && calls.length === 0) return out.add(result);
    const call = { settled: false, result };
    calls.push(call);
    inFlight++;
    const settle = (value: unknown) => {
      call.settled = true;
      call.result = value;
      inFlight--;
      wake();
    };
    Promise.resolve(result).then(settle, (error) => settle((failure ??= { error })));
  }

  async function emitUntil(enough: () => boolean): Promise<void> {
    for (;;) {
      if (failure) throw failure.error;
      while (calls[0]?.settled) out.add(calls.shift()!.result);
      if (enough()) return;
      await oneSettles();
    }
  }

  const hasRoom = () => !failure && inFlight < concurrency && calls.length < WAITING_PER_LANE * concurrency;
  const buffer = new RecordBuffer(space);
  const startBuffered = () =>
    buffer.drain(async (records) => {
      for (const record of records) {
        if (!hasRoom()) await emitUntil(hasRoom);
        start(record);
      }
      await out.ready();
    });

  buffer.sink.ready = startBuffered;
  try {
    await inputs[0]!(buffer.sink);
    await startBuffered();
    await emitUntil(() => calls.length === 0);
  } finally {
    // Calls left running would add to the next task's accumulators.
    while (inFlight > 0) await oneSettles();
  }
}
