import { types } from "node:util";
import { RecordError, show } from "../record-error.ts";

/**
 * Orders keys of one kind: numbers and bigints by value with `NaN` last, strings by UTF-16 code unit, arrays
 * item by item, `false` before `true`, dates and bytes. `undefined` and `null` come before everything.
 */
export function compareKeys(a: unknown, b: unknown): number {
  if (typeof a === "string" && typeof b === "string") return a < b ? -1 : a === b ? 0 : 1;
  if (typeof a === "number" && typeof b === "number") return compareNumbers(a, b);
  if (Array.isArray(a) && Array.isArray(b)) {
    for (let i = 0; i < a.length && i < b.length; i++) {
      const order = compareKeys(a[i], b[i]);
      if (order !== 0) return order;
    }
    return a.length - b.length;
  }
  return compareRarer(a, b);
}

function compareNumbers(a: number | bigint, b: number | bigint): number {
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}

const isNumeric = (key: unknown) => typeof key === "number" || typeof key === "bigint";
const absence = (key: unknown) => (key === undefined ? 2 : key === null ? 1 : 0);

function compareRarer(a: unknown, b: unknown): number {
  if (a == null || b == null) return absence(b) - absence(a);
  if (isNumeric(a) && isNumeric(b)) return compareNumbers(a, b);
  if (typeof a === "boolean" && typeof b === "boolean") return Number(a) - Number(b);
  if (types.isDate(a) && types.isDate(b)) return compareNumbers(a.getTime(), b.getTime());
  if (types.isUint8Array(a) && types.isUint8Array(b)) return Buffer.compare(a, b);
  throw new RecordError(
    `${show(a)} and ${show(b)} cannot be compared: order by numbers, strings, dates, or arrays of these`,
  );
}
