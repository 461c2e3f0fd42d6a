import { PermanentError } from "../../core/errors.ts";
import { RecordError, show } from "../../core/record-error.ts";
import { at, type Site } from "../../core/site.ts";

export const misuse = (site: Site, problem: string) => new PermanentError(at(site, problem));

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

const deferredErrors = new WeakSet<Error>();

/** Marks an error that came from an earlier record than the one in hand, so that no input position is given for it. */
export function deferred(error: unknown): unknown {
  if (error instanceof Error) deferredErrors.add(error);
  return error;
}

export const isAboutCurrentRecord = (error: unknown) => error instanceof Error && !deferredErrors.has(error);
