import { failureKind, httpStatus } from "../../aws/failures.ts";
import { idleMs } from "./idle-clock.ts";
import type { S3Tuning } from "./tuning.ts";

/** Throttling and lost networks pass with time. Ten server errors in a row do not. */
const MAX_SERVER_ERRORS = 10;

/** Decides whether one request is tried again, and when. */
export class Backoff {
  readonly #tuning: S3Tuning;
  #failures = 0;
  #serverErrors = 0;
  #failingSince = 0;

  constructor(tuning: S3Tuning) {
    this.#tuning = tuning;
  }

  /** How long to wait after this failure, or undefined to give up. */
  delayAfter(error: unknown, patienceMs: number): number | undefined {
    const kind = failureKind(error);
    if (this.#failures++ === 0) this.#failingSince = idleMs();
    if (kind === "transient" && httpStatus(error) !== undefined) this.#serverErrors++;
    const exhausted = this.#serverErrors >= MAX_SERVER_ERRORS || idleMs() - this.#failingSince > patienceMs;
    if (kind === "permanent" || exhausted) return undefined;

    const { firstBackoffMs, maxBackoffMs } = this.#tuning;
    // Jitter keeps a thousand tasks from coming back together.
    return Math.random() * Math.min(maxBackoffMs, firstBackoffMs * 2 ** (this.#failures - 1));
  }
}
