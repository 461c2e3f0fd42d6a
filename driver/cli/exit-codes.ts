import { constants } from "node:os";

export const EXIT = { ok: 0, failed: 1, usage: 2 } as const;

/** What a shell reports for a process that a signal ended. */
export const exitCodeOf = (signal: NodeJS.Signals) => 128 + constants.signals[signal];

/** The command line, or a file that it names, cannot be used. */
export class UsageError extends Error {
  override name = "UsageError";
}

export function asUsageError(cause: Error): never {
  throw new UsageError(cause.message, { cause });
}
