import { PermanentError } from "../errors.ts";

export const MAX_EXAMPLES = 10;

export const tooManySkips = (limit: number, examples: readonly string[]) =>
  new PermanentError(
    [
      `More than ${limit} bad records or files were skipped. To allow more, raise maxSkipped.`,
      ...examples,
    ].join("\n  "),
  );
