import { PermanentError } from "../../core/errors.ts";
import { RecordError, show } from "../../core/record-error.ts";

/** An operator as the user wrote it. */
export interface Site {
  readonly name: string;
  readonly callSite: string;
}

export const misuse = ({ name, callSite }: Site, problem: string) =>
  new PermanentError(`${name} at ${callSite}: ${problem}`);

/** Names the operator in an error about a record. Anything else passes through. */
export const blame = (site: Site, error: unknown) =>
  error instanceof RecordError ? misuse(site, error.message) : error;

export const notAPair = (site: Site, record: unknown) =>
  misuse(site, `each record must be a [key, value] pair, but one is ${show(record)}`);

export const gotPromise = (site: Site) =>
  misuse(site, "the function returned a promise. Wait for it in mapAsync first");

export function checkIterable(site: Site, value: unknown): void {
  if (value instanceof Promise) throw gotPromise(site);
  if (!(Symbol.iterator in Object(value))) {
    throw misuse(site, `the function must return an array or another iterable, but returned ${show(value)}`);
  }
}
