import { inspect } from "node:util";
import type { TaskError } from "./task.ts";

/** A failure that another attempt would only repeat: bad input, a bad argument, a limit. */
export class PermanentError extends Error {
  override name = "PermanentError";
}

const MAX_TEXT = 8192;
const MAX_CAUSES = 5;

const shorten = (text: string) =>
  text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}… (${text.length - MAX_TEXT} more characters)` : text;

/** Describes anything thrown, in a bounded size. */
export function toTaskError(thrown: unknown, causesLeft = MAX_CAUSES): TaskError {
  if (!(thrown instanceof Error)) {
    return { name: "Error", message: shorten(typeof thrown === "string" ? thrown : inspect(thrown)) };
  }
  const whole = String(thrown.message);
  const message = shorten(whole);
  const properties = Object.entries(thrown)
    .filter(([, value]) => ["string", "number", "boolean", "bigint"].includes(typeof value))
    .map(([key, value]) => [key, typeof value === "string" ? shorten(value) : value]);
  return {
    name: String(thrown.name),
    message,
    stack: thrown.stack?.replace(whole, () => message).slice(0, 3 * MAX_TEXT),
    properties: Object.fromEntries(properties),
    cause:
      thrown.cause !== undefined && causesLeft > 0 ? toTaskError(thrown.cause, causesLeft - 1) : undefined,
  };
}
