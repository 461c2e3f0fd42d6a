import { inspect } from "node:util";
import { PermanentError } from "./errors.ts";

/** A record does not suit an operator: its key cannot be hashed or ordered, say. The task runner adds the operator and its call site. */
export class RecordError extends PermanentError {
  override name = "RecordError";
}

/** A value as it may appear in a message: on one line, and short. */
export const show = (value: unknown) =>
  inspect(value, { breakLength: Infinity, depth: 2, maxArrayLength: 6, maxStringLength: 80 }).slice(0, 300);
