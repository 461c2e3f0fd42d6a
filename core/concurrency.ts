/** Lets jobs run, in order of arrival, while their weights add up to no more than a capacity. */
export class Semaphore {
  readonly #capacity: number;
  readonly #waiting = new Set<{ readonly weight: number; readonly admit: () => void }>();
  #used = 0;

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** A job heavier than the capacity runs alone. */
  async run<T>(job: () => Promise<T>, weight = 1): Promise<T> {
    await new Promise<void>((admit) => {
      this.#waiting.add({ weight, admit });
      this.#admitWaiting();
    });
    try {
      return await job();
    } finally {
      this.#used -= weight;
      this.#admitWaiting();
    }
  }

  #admitWaiting(): void {
    for (const waiter of this.#waiting) {
      if (this.#used > 0 && this.#used + waiter.weight > this.#capacity) return;
      this.#used += waiter.weight;
      this.#waiting.delete(waiter);
      waiter.admit();
    }
  }
}

/** Maps `limit` items at a time. After a failure it starts no more, and rejects once the running ones have ended. */
export async function mapConcurrently<T, U>(
  items: readonly T[],
  limit: number,
  map: (item: T, index: number) => Promise<U>,
): Promise<U[]> {
  const results = new Array<U>(items.length);
  const errors: unknown[] = [];
  let next = 0;
  const work = async () => {
    while (next < items.length && errors.length === 0) {
      const index = next++;
      try {
        results[index] = await map(items[index]!, index);
      } catch (error) {
        errors.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: Math.min(limit, items.length) }, work));
  if (errors.length > 0) throw errors[0];
  return results;
}
