import { estimateBytes } from "../../core/size.ts";
import type { Sink } from "../pipeline/sink.ts";
import { Gauge } from "./gauge.ts";
import type { Workspace } from "./workspace.ts";

/** An empty array about which V8 has learnt nothing, so that it can still hold numbers unboxed. */
export const freshArray = <T>(): T[] => Array.of<T>();

/** Records, or the two columns of pairs, with an estimate of their memory. */
export interface Held {
  readonly keys: unknown[];
  readonly values: unknown[];
  readonly bytes: number;
}

const COUNT = "if (--sink.gauge.countdown === 0) sink.measure();";
const HOLD = {
  records: { record: `sink.values.push(sink.space.hold(record)); ${COUNT}` },
  pairs: { pair: `sink.keys.push(sink.space.hold(key)); sink.values.push(sink.space.hold(value)); ${COUNT}` },
};

/** A sink that gathers records, and hands them over whenever they reach a size. Whole records go in `values`. */
export class RecordHolder implements Sink {
  readonly code: Sink["code"];
  readonly defers = true;
  readonly space: Workspace;
  readonly gauge: Gauge;
  keys = freshArray<unknown>();
  values = freshArray<unknown>();
  ready?: () => Promise<void>;
  readonly #onFull: (held: Held) => void;

  constructor(takes: keyof typeof HOLD, space: Workspace, limit: number, onFull: (held: Held) => void) {
    this.code = HOLD[takes];
    this.space = space;
    this.gauge = new Gauge(limit);
    this.#onFull = onFull;
  }

  measure(): void {
    if (this.gauge.isFull(this.#bytes())) this.flush();
  }

  flush(): void {
    if (this.values.length > 0) this.#onFull(this.take());
  }

  take(): Held {
    const held = { keys: this.keys, values: this.values, bytes: this.#bytes() };
    this.keys = freshArray();
    this.values = freshArray();
    return held;
  }

  #bytes(): number {
    return estimateBytes(this.keys) + estimateBytes(this.values);
  }
}
