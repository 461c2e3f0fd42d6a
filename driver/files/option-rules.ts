import { inspect } from "node:util";
import { isStruct } from "../../core/files/parquet/value-kinds.ts";
import type * as Options from "./options.ts";

export interface Rule {
  /** Completes "it must be …". */
  readonly expected: string;
  accepts(value: unknown): boolean;
}

type Rules<T> = Record<keyof T, Rule>;

const rule = (expected: string, accepts: Rule["accepts"]): Rule => ({ expected, accepts });
const oneOf = (...values: unknown[]) =>
  rule(values.map((value) => JSON.stringify(value)).join(" or "), (value) => values.includes(value));
const isInteger = (value: unknown, least: number) => Number.isSafeInteger(value) && Number(value) >= least;
const atLeast = (least: number) => rule(`an integer, at least ${least}`, (value) => isInteger(value, least));
const isName = (value: unknown) => typeof value === "string" && value !== "";
const isNames = (value: unknown) =>
  Array.isArray(value) && value.length > 0 && value.every(isName) && new Set(value).size === value.length;
const isClasses = (value: unknown) =>
  Array.isArray(value) &&
  value.every((type) => typeof type === "function" && type.prototype) &&
  new Set(value.map((type) => type.name)).size === value.length;

/** The standard name of an encoding, for any of its labels and for Node's `utf16le`. */
export const encodingName = (label = "utf-8") => new TextDecoder(label.replace(/^utf16/i, "utf-16")).encoding;

const flag = oneOf(true, false);
const columns = rule("an array of different names", isNames);
const delimiter = rule(
  "one ASCII character other than a quote or a line break",
  (value) => typeof value === "string" && /^(?!["\r\n])\p{ASCII}$/u.test(value),
);
const encoding = rule('the name of an encoding, such as "windows-1252" or "utf-16le"', (value) => {
  try {
    return typeof value === "string" && Boolean(encodingName(value));
  } catch {
    return false;
  }
});

const read: Rules<Options.ReadOptions> = {
  minPartitions: atLeast(1),
  splitBytes: atLeast(1),
  onError: oneOf("fail", "skip"),
  maxSkipped: rule(
    "an integer, at least 0, or Infinity",
    (value) => value === Infinity || isInteger(value, 0),
  ),
  onSkipped: rule("a function", (value) => typeof value === "function"),
  maxRecordBytes: atLeast(1),
};
const readRecords: Rules<Options.RecordFileOptions> = { ...read, withPath: flag };
const readText: Rules<Options.TextFileOptions> = { ...readRecords, encoding };

export const READ_RULES = {
  text: readText,
  wholeText: { ...read, encoding } satisfies Rules<Options.WholeFileOptions>,
  binary: read,
  json: { ...readText, unwrap: flag } satisfies Rules<Options.JsonFileOptions>,
  csv: {
    ...readText,
    delimiter,
    quoting: oneOf("standard", "backslash", "none"),
    header: flag,
    columns,
    skipRows: atLeast(0),
    padShortRows: flag,
    unescapeFormulas: flag,
  } satisfies Rules<Options.CsvFileOptions>,
  parquet: { ...readRecords, columns } satisfies Rules<Options.ParquetFileOptions>,
  object: {
    ...readRecords,
    classes: rule("an array of classes with different names", isClasses),
  } satisfies Rules<Options.ObjectFileOptions>,
};

const save: Rules<Options.SaveOptions> = {
  overwrite: oneOf(true, false, "partitions"),
  partitionBy: rule(
    "a column's name, an array of them or a function",
    (value) => isName(value) || isNames(value) || typeof value === "function",
  ),
};
const saveText: Rules<Options.SaveTextOptions> = { ...save, compression: oneOf("none", "gzip") };

export const SAVE_RULES = {
  text: saveText,
  json: saveText,
  csv: {
    ...saveText,
    delimiter,
    header: flag,
    columns,
    escapeFormulas: flag,
  } satisfies Rules<Options.SaveCsvOptions>,
  parquet: {
    ...save,
    schema: rule(
      'an object such as { id: "int64", tags: ["string"] }',
      (value) => isStruct(value) && Object.keys(value).length > 0,
    ),
    compression: oneOf("snappy", "gzip", "none"),
  } satisfies Rules<Options.SaveParquetOptions>,
  object: save,
};

/** Refuses unknown options and bad values, since ignoring either would do something the caller did not ask for. */
export function checkOptions(options: unknown, rules: Readonly<Record<string, Rule>>): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new TypeError(`Options must be an object, not ${inspect(options)}`);
  }
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name)) {
      throw new TypeError(`Unknown option "${name}". The options here are ${Object.keys(rules).join(", ")}.`);
    }
    const { accepts, expected } = rules[name]!;
    if (!accepts(value)) throw new TypeError(`The option ${name} must be ${expected}, not ${inspect(value)}`);
  }
}
