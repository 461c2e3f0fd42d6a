/** A request's fixed cost, as the bytes that could have moved in that time. */
const OVERHEAD_BYTES = 2 ** 20;
const SLOW_FACTOR = 4;
const SMOOTHING = 0.2;

/** How fast recent reads went, so that "slow" means the same in Lambda as on a hotel's network. */
export class Pace {
  readonly #floorMs: number;
  #msPerByte: number;

  /** Nothing that takes less than `floorMs` is slow. At first, each further MiB may add as much again. */
  constructor(floorMs: number) {
    this.#floorMs = floorMs;
    this.#msPerByte = floorMs / OVERHEAD_BYTES / SLOW_FACTOR;
  }

  record(bytes: number, ms: number): void {
    this.#msPerByte += SMOOTHING * (ms / (bytes + OVERHEAD_BYTES) - this.#msPerByte);
  }

  slowAfterMs(bytes: number): number {
    return Math.max(this.#floorMs, SLOW_FACTOR * this.#msPerByte * (bytes + OVERHEAD_BYTES));
  }
}
