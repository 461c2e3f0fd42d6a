import type { ObjectStore } from "../../../core/store/object-store.ts";

/** Written again after this long, or the bucket's lifecycle rule would in the end cancel every task. */
const REFRESH_MS = 60 * 60 * 1000;

/** Keeps the context's `Allowances` in scratch. However many change at once, one write is in flight. */
export class AllowanceBoard {
  readonly path: string;
  readonly #store: ObjectStore;
  readonly #allowances = new Map<number, number>();
  #writtenAt = -Infinity;
  #lastWrite = Promise.resolve();
  #nextWrite: Promise<void> | undefined;
  #closed = false;

  constructor(store: ObjectStore, path: string) {
    this.#store = store;
    this.path = path;
  }

  /** Whether scratch may not hold what it should. */
  get stale(): boolean {
    return Date.now() - this.#writtenAt > REFRESH_MS;
  }

  /** Nothing raises the allowance of a cancelled invocation. */
  set(invocation: number, usd: number): void {
    if (this.#allowances.get(invocation) !== 0) this.#allowances.set(invocation, usd);
  }

  /** For an invocation that is known to have ended. */
  forget(invocation: number): void {
    this.#allowances.delete(invocation);
  }

  /** Resolves once everything set so far is in scratch. */
  publish(): Promise<void> {
    if (!this.#nextWrite) {
      this.#nextWrite = this.#lastWrite.then(() => this.#write());
      this.#lastWrite = this.#nextWrite.catch(() => {});
    }
    return this.#nextWrite;
  }

  /** Once this resolves, no write can bring the object back. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#lastWrite;
  }

  async #write(): Promise<void> {
    this.#nextWrite = undefined;
    if (this.#closed) return;
    try {
      await this.#store.put(this.path, Buffer.from(JSON.stringify(Object.fromEntries(this.#allowances))));
      this.#writtenAt = Date.now();
    } catch (error) {
      this.#writtenAt = -Infinity;
      throw error;
    }
  }
}
