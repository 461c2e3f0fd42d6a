/** The types that we write: those that Spark and DuckDB both read. */
export const SCALAR_TYPES = [
  "boolean",
  "int32",
  "int64",
  "uint64",
  "float",
  "double",
  "string",
  "binary",
  "date",
  "timestamp",
  "timestamp(6)",
] as const;

export type DecimalType = `decimal(${number},${number})`;
export type ScalarType = (typeof SCALAR_TYPES)[number] | DecimalType;

/** A column or a part of one. Any of them may be null, except a map's key. */
export interface Column {
  readonly name: string;
  readonly type: ScalarType | "struct" | "list" | "map";
  /** A struct's fields, a list's `element`, or a map's `key` and `value`. */
  readonly children: readonly Column[];
}

export const MAX_DECIMAL_PRECISION = 38;

/** Undefined unless `type` names a valid decimal. */
export function parseDecimalType(type: string): { precision: number; scale: number } | undefined {
  const match = /^decimal\((\d+), *(\d+)\)$/.exec(type);
  if (!match) return undefined;
  const [precision, scale] = [Number(match[1]), Number(match[2])];
  return precision >= 1 && precision <= MAX_DECIMAL_PRECISION && scale <= precision
    ? { precision, scale }
    : undefined;
}

/** How messages name a part of a column, such as `address.city`. The row itself has an empty path. */
export const childPath = (path: string, name: string) => (path === "" ? name : `${path}.${name}`);
