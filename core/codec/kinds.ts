import { PermanentError } from "../errors.ts";
import { BINARY_TYPES } from "./binary.ts";

/** The first byte of a column. Object files store these, so a number never changes its meaning. */
export const Kind = {
  undefined: 0,
  null: 1,
  boolean: 2,
  number: 3,
  string: 4,
  bigint: 5,
  date: 6,
  binary: 7,
  regExp: 8,
  url: 9,
  // From here on, values may hold other values.
  array: 10,
  object: 11,
  map: 12,
  set: 13,
  /** Class instances, errors, cycles: whatever needs the identity of its objects. */
  graph: 14,
  // From here on, layouts of a column rather than kinds of value.
  tuple: 15,
  dictionary: 16,
  mixed: 17,
} as const;

export type Kind = (typeof Kind)[keyof typeof Kind];

const BUILT_INS = new Map<string, Kind>([
  ["Array", Kind.array],
  ["Object", Kind.object],
  ["Map", Kind.map],
  ["Set", Kind.set],
  ["Date", Kind.date],
  ["RegExp", Kind.regExp],
  ["URL", Kind.url],
  ...BINARY_TYPES.map((name): [string, Kind] => [name, Kind.binary]),
]);

const kindsByPrototype = new WeakMap<object, Kind>();

export function kindOf(value: unknown): Kind {
  if (typeof value === "number") return Kind.number;
  if (typeof value === "string") return Kind.string;
  if (typeof value === "object") return value === null ? Kind.null : kindOfObject(value);
  if (typeof value === "boolean") return Kind.boolean;
  if (typeof value === "bigint") return Kind.bigint;
  if (value === undefined) return Kind.undefined;
  throw new PermanentError(
    `A record holds a ${typeof value}, which cannot be stored or sent: keep only data in records`,
  );
}

function kindOfObject(value: object): Kind {
  // The result of `match` is an array with properties.
  if (Array.isArray(value) && value.constructor === Array) return "index" in value ? Kind.graph : Kind.array;
  const prototype: object | null = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return Kind.object;
  if (prototype === null) return Kind.graph;
  let kind = kindsByPrototype.get(prototype);
  if (kind === undefined) {
    kind = BUILT_INS.get(builtInName(prototype) ?? "") ?? Kind.graph;
    kindsByPrototype.set(prototype, kind);
  }
  return kind;
}

/** The name of the global class with this prototype. A REPL or a test runner may have its own copy of each. */
export function builtInName(prototype: object): string | undefined {
  const owner: unknown = Object.getOwnPropertyDescriptor(prototype, "constructor")?.value;
  if (typeof owner !== "function") return undefined;
  const original: unknown = Reflect.get(globalThis, owner.name);
  return typeof original === "function" && String(original) === String(owner) ? owner.name : undefined;
}
