import { types } from "node:util";
import { RecordError, show } from "../../record-error.ts";
import { childPath, type Column } from "./schema.ts";
import { isList, isStruct, requireRow } from "./value-kinds.ts";

/** `whole` is an integer beyond 32 bits that is not a bigint. It is stored as a double unless bigints join it. */
type Kind = Column["type"] | "null" | "whole";

/** What the values at one place in the rows have been so far. Plain data, since tasks send it to the driver. */
export interface Shape {
  readonly path: string;
  kind: Kind;
  readonly children: Map<string, Shape>;
}

const MAX_COLUMNS = 10_000;
const MAX_DEPTH = 64;

/** Within one of these, each kind holds the values of those before it. */
const WIDENINGS: readonly (readonly Kind[])[] = [
  ["int32", "whole", "double"],
  ["int32", "whole", "int64", "uint64"],
];

const PLURALS: Partial<Record<Kind, string>> = {
  int32: "numbers",
  whole: "numbers",
  double: "numbers that are not exact integers",
  int64: "bigints",
  uint64: "bigints",
  binary: "bytes",
  timestamp: "Dates",
  list: "arrays",
  struct: "objects",
  map: "Maps",
};

/** Finds one schema that holds every row. Each task observes its own rows, and the driver merges their shapes. */
export class SchemaSurvey {
  readonly shape: Shape = { path: "", kind: "struct", children: new Map() };
  #columns = 0;

  observe(row: unknown): void {
    requireRow(row);
    this.#observe(this.shape, row, 0);
  }

  merge(other: Shape, shape = this.shape): void {
    widen(shape, other.kind);
    for (const [name, child] of other.children) this.merge(child, this.#child(shape, name));
  }

  /** In the order in which they were first seen. */
  columns(): Column[] {
    return columnsOf(this.shape);
  }

  #observe(shape: Shape, value: unknown, depth: number): void {
    const kind = kindOf(value, shape.path);
    if (kind !== shape.kind) widen(shape, kind);
    if (depth > MAX_DEPTH) {
      throw new RecordError(
        `Column "${shape.path}" is nested more than ${MAX_DEPTH} deep, or contains itself`,
      );
    }
    if (kind === "struct") {
      const fields = value as Record<string, unknown>;
      for (const name in fields) this.#observe(this.#child(shape, name), fields[name], depth + 1);
    } else if (kind === "list") {
      const element = this.#child(shape, "element");
      for (const item of value as Iterable<unknown>) this.#observe(element, item, depth + 1);
    } else if (kind === "map") {
      const [keys, values] = [this.#child(shape, "key"), this.#child(shape, "value")];
      for (const [key, item] of value as Map<unknown, unknown>) {
        this.#observe(keys, key, depth + 1);
        this.#observe(values, item, depth + 1);
      }
    }
  }

  #child(parent: Shape, name: string): Shape {
    let child = parent.children.get(name);
    if (child) return child;
    child = { path: childPath(parent.path, name), kind: "null", children: new Map() };
    if (++this.#columns > MAX_COLUMNS) {
      throw new RecordError(
        `The rows have more than ${MAX_COLUMNS} different properties, such as "${child.path}". ` +
          "Where an object's keys are data, make it a Map, or give it a map's type in a schema.",
      );
    }
    parent.children.set(name, child);
    return child;
  }
}

/** Each kind is one that reads back as the same JavaScript type. */
function kindOf(value: unknown, path: string): Kind {
  if (typeof value === "string") return "string";
  if (typeof value === "number") {
    if (Object.is(value | 0, value)) return "int32";
    return Number.isSafeInteger(value) && value !== 0 ? "whole" : "double";
  }
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "bigint") return value < 2n ** 63n ? "int64" : "uint64";
  if (value == null) return "null";
  if (isStruct(value)) return "struct";
  if (isList(value)) return "list";
  if (types.isDate(value)) return "timestamp";
  if (types.isMap(value)) return "map";
  if (types.isUint8Array(value)) return "binary";
  throw new RecordError(`Column "${path}" holds ${show(value)}, for which Parquet has no type`);
}

function widen(shape: Shape, kind: Kind): void {
  if (kind === "null" || kind === shape.kind) return;
  const chain =
    shape.kind === "null" ? [kind] : WIDENINGS.find((c) => c.includes(kind) && c.includes(shape.kind));
  if (!chain) {
    const [first, second] = [shape.kind, kind].map((each) => PLURALS[each] ?? `${each}s`);
    throw new RecordError(
      `Column "${shape.path}" holds both ${first} and ${second}, but a Parquet column has one type. Convert one to the other.`,
    );
  }
  if (chain.indexOf(kind) > chain.indexOf(shape.kind)) shape.kind = kind;
}

const columnsOf = (shape: Shape): Column[] =>
  Array.from(shape.children, ([name, child]) => columnOf(name, child));

function columnOf(name: string, shape: Shape): Column {
  const text = (name: string): Column => ({ name, type: "string", children: [] });
  if (shape.kind === "null") return text(name);
  // Parquet has no struct without fields, but an empty map says the same.
  if (shape.kind === "struct" && shape.children.size === 0) {
    return { name, type: "map", children: [text("key"), text("value")] };
  }
  return { name, type: shape.kind === "whole" ? "double" : shape.kind, children: columnsOf(shape) };
}
