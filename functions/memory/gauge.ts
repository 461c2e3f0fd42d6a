const MAX_INTERVAL = 1 << 13;
/** The most that one array should hold: V8 cannot grow one much further. */
const MAX_BYTES = 800 << 20;

/**
 * Tells an operator when it holds too much. The operator counts down for each record, and measures itself at zero.
 * Only the records decide, never the heap or the clock, so a rerun spills at the same places.
 */
export class Gauge {
  countdown = 1;
  readonly limit: number;
  #interval = 1;
  #bytes = 0;

  constructor(limit: number) {
    this.limit = Math.min(limit, MAX_BYTES);
  }

  /** Takes a measurement, and sets the next for before the limit can be much exceeded. */
  isFull(bytes: number): boolean {
    const perRecord = Math.max(bytes - this.#bytes, 1) / this.#interval;
    const full = bytes >= this.limit;
    const room = full ? this.limit : Math.max(this.limit - bytes, this.limit / 8);
    this.#bytes = full ? 0 : bytes;
    this.countdown = this.#interval = Math.ceil(Math.min(2 * this.#interval, MAX_INTERVAL, room / perRecord));
    return full;
  }
}
