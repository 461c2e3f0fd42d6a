import type { Rates } from "../../core/lambda-protocol.ts";
import type { RequestCounts } from "../../core/store/object-store.ts";

const [GETS, PUTS, GET_USD, PUT_USD, LIMIT_USD, CELLS] = [0, 1, 2, 3, 4, 5];

/**
 * Counts a task's requests in memory that both threads share, so the counts outlive the task's thread.
 * A store counts each request before sending it, which lets the meter stop the first one too many.
 */
export class RequestMeter implements RequestCounts {
  downloadedBytes = 0;
  readonly memory: SharedArrayBuffer;
  readonly #cells: Float64Array;
  readonly #onOverdraft: (() => never) | undefined;

  constructor(
    memory = new SharedArrayBuffer(CELLS * Float64Array.BYTES_PER_ELEMENT),
    onOverdraft?: () => never,
  ) {
    this.memory = memory;
    this.#cells = new Float64Array(memory);
    this.#onOverdraft = onOverdraft;
  }

  get gets(): number {
    return this.#cells[GETS]!;
  }

  set gets(count: number) {
    this.#check(count, this.puts);
    this.#cells[GETS] = count;
  }

  get puts(): number {
    return this.#cells[PUTS]!;
  }

  set puts(count: number) {
    this.#check(this.gets, count);
    this.#cells[PUTS] = count;
  }

  /** Lets the requests from now on cost this much. */
  allow(usd: number, rates: Rates): void {
    this.#cells[GET_USD] = rates.gets;
    this.#cells[PUT_USD] = rates.puts;
    this.#cells[LIMIT_USD] = this.#price(this.gets, this.puts) + usd;
  }

  #check(gets: number, puts: number): void {
    if (this.#price(gets, puts) > this.#cells[LIMIT_USD]!) this.#onOverdraft?.();
  }

  #price(gets: number, puts: number): number {
    return gets * this.#cells[GET_USD]! + puts * this.#cells[PUT_USD]!;
  }
}
