import type { ClassRegistry } from "../../core/codec/classes.ts";
import { copyValue } from "../../core/codec/copy.ts";
import { encodeValue } from "../../core/codec/value.ts";
import type { AccumulatorUpdates } from "../../core/task.ts";

/** Sums what tasks add to accumulators. The driver decides which sums count. */
export class Accumulators {
  readonly #classes: () => ClassRegistry;
  #totals = new Map<string, { total: unknown }>();

  constructor(classes: () => ClassRegistry) {
    this.#classes = classes;
  }

  add(id: string, value: unknown, add: (a: unknown, b: unknown) => unknown): void {
    const entry = this.#totals.get(id);
    if (entry !== undefined) entry.total = add(entry.total, value);
    // A copy, since `add` may change its first argument.
    else this.#totals.set(id, { total: copyValue(value, this.#classes()) });
  }

  /** Runs `work` and returns what it added, apart from whatever was being summed before. */
  async during<T>(work: () => Promise<T>): Promise<[T, AccumulatorUpdates]> {
    const outer = this.#totals;
    const totals = (this.#totals = new Map());
    try {
      const result = await work();
      const updates = Array.from(totals, ([id, { total }]) => [id, total]);
      return [result, updates.length > 0 ? encodeValue(updates, this.#classes()) : undefined];
    } finally {
      this.#totals = outer;
    }
  }
}
