import { joinArrays } from "../arrays.ts";
import { type Binary, writeBinaries } from "./binary.ts";
import type { ByteWriter } from "./bytes.ts";
import type { ClassRegistry } from "./classes.ts";
import { flattenGraph } from "./graph.ts";
import { Kind, kindOf } from "./kinds.ts";
import { writeNumbers } from "./numbers.ts";
import { writeStrings } from "./strings.ts";

type Column = readonly unknown[];
type Fields = Record<string, unknown>;

const MAX_TUPLE_LENGTH = 32;
/** Objects with more properties or more shapes than this are being used as dictionaries. */
const MAX_FIELDS = 256;
const MAX_SHAPES = 32;
const DEPTH_TO_LOOK_FOR_CYCLES = 3;
const MAX_DEPTH = 32;
const NOT_A_TREE = Symbol("not a tree");

/**
 * Writes values by column: those of one kind together, tuples and objects field by field, recursively.
 * A column is its kind in one byte and then its data. The reader must know how many values it holds.
 */
export class ColumnWriter {
  readonly #out: ByteWriter;
  readonly #classes: ClassRegistry;
  /** The columns that enclose the one being written. */
  #ancestors: Column[] = [];

  constructor(out: ByteWriter, classes: ClassRegistry) {
    this.#out = out;
    this.#classes = classes;
  }

  write(values: Column): void {
    const start = this.#out.length;
    try {
      this.#column(values);
    } catch (thrown) {
      if (thrown !== NOT_A_TREE) throw thrown;
      this.#out.length = start;
      this.#ancestors = [];
      this.#ofKind(Kind.graph, values);
    }
  }

  /** Writes what `write` would for the tuples of these columns, without making them. */
  writeTuples(columns: readonly Column[]): void {
    this.#out.u8(Kind.tuple);
    this.#out.u8(columns.length);
    for (const column of columns) this.write(column);
  }

  #column(values: Column): void {
    const kind = kindOf(values[0]);
    if (allOfKind(values, kind)) this.#ofKind(kind, values);
    else this.#mixed(groupBy(values, kindOf), (group) => this.#ofKind(kindOf(group[0]), group));
  }

  #mixed({ groupOfValue, groups }: Grouping, writeGroup: (group: Column) => void): void {
    this.#out.u8(Kind.mixed);
    writeNumbers(groupOfValue, this.#out);
    for (const group of groups) writeGroup(group);
  }

  #ofKind(kind: Kind, values: Column): void {
    const out = this.#out;
    if (kind === Kind.array) return this.#arrays(values as Column[]);
    if (kind === Kind.object) return this.#objects(values as Fields[]);
    out.u8(kind);
    switch (kind) {
      case Kind.number:
        return writeNumbers(values as number[], out);
      case Kind.boolean:
      case Kind.date:
        return writeNumbers(values.map(Number), out);
      case Kind.string:
        return writeStrings(values as string[], out);
      case Kind.bigint:
      case Kind.regExp:
      case Kind.url:
        return writeStrings(values.map(String), out);
      case Kind.binary:
        return writeBinaries(values as Binary[], out);
      case Kind.map: {
        const maps = values as Map<unknown, unknown>[];
        return this.#entries(
          maps,
          maps.map((map) => [...map.keys()]),
          maps.map((map) => [...map.values()]),
        );
      }
      case Kind.set:
        return this.#lists(
          values,
          (values as Set<unknown>[]).map((set) => [...set]),
        );
      case Kind.graph:
        return new ColumnWriter(out, this.#classes).write([flattenGraph(values, this.#classes)]);
    }
  }

  #arrays(arrays: readonly Column[]): void {
    const { length } = arrays[0]!;
    // A few long arrays are better served by one column of their items.
    const isTuple =
      length <= Math.min(MAX_TUPLE_LENGTH, 2 * arrays.length) &&
      arrays.every((array) => array.length === length);
    this.#out.u8(isTuple ? Kind.tuple : Kind.array);
    if (!isTuple) return this.#lists(arrays, arrays);
    this.#out.u8(length);
    for (let position = 0; position < length; position++) this.#child(arrays, itemsAt(arrays, position));
  }

  #lists(owners: Column, lists: readonly Column[]): void {
    writeNumbers(
      lists.map((list) => list.length),
      this.#out,
    );
    this.#child(owners, joinArrays(lists));
  }

  #entries(owners: Column, keys: readonly Column[], values: readonly Column[]): void {
    this.#lists(owners, keys);
    this.#lists(owners, values);
  }

  #objects(objects: readonly Fields[]): void {
    const names = Object.keys(objects[0]!);
    if (names.length > MAX_FIELDS) return this.#dictionaries(objects);
    const columns = fieldsOf(objects, names);
    if (columns !== undefined) {
      this.#out.u8(Kind.object);
      this.#out.u32(names.length);
      writeStrings(names, this.#out);
      for (const column of columns) this.#child(objects, column);
      return;
    }
    const shapes = groupBy(objects, (object) => JSON.stringify(Object.keys(object as Fields)));
    if (shapes.groups.length > MAX_SHAPES || shapes.groups.length === 1) this.#dictionaries(objects);
    else this.#mixed(shapes, (group) => this.#objects(group as Fields[]));
  }

  #dictionaries(objects: readonly Fields[]): void {
    this.#out.u8(Kind.dictionary);
    this.#entries(objects, objects.map(Object.keys), objects.map(Object.values));
  }

  /** A cycle shows as a column whose first value is also in an enclosing one, or else as endless depth. */
  #child(parent: Column, values: Column): void {
    const depth = this.#ancestors.push(parent);
    const first = values[0];
    if (depth >= DEPTH_TO_LOOK_FOR_CYCLES && typeof first === "object" && first !== null) {
      if (depth > MAX_DEPTH || this.#ancestors.some((ancestor) => ancestor.includes(first))) throw NOT_A_TREE;
    }
    this.#column(values);
    this.#ancestors.pop();
  }
}

function allOfKind(values: Column, kind: Kind): boolean {
  let i = 1;
  if (kind === Kind.number) while (i < values.length && typeof values[i] === "number") i++;
  else if (kind === Kind.string) while (i < values.length && typeof values[i] === "string") i++;
  else while (i < values.length && kindOf(values[i]) === kind) i++;
  return i >= values.length;
}

/** Groups are numbered in order of first appearance. */
interface Grouping {
  readonly groupOfValue: number[];
  readonly groups: unknown[][];
}

function groupBy(values: Column, labelOf: (value: unknown) => unknown): Grouping {
  const numbers = new Map<unknown, number>();
  const groups: unknown[][] = [];
  const groupOfValue = Array.from(values, (value) => {
    const label = labelOf(value);
    let number = numbers.get(label);
    if (number === undefined) numbers.set(label, (number = groups.push([]) - 1));
    groups[number]!.push(value);
    return number;
  });
  return { groupOfValue, groups };
}

function itemsAt(arrays: readonly Column[], position: number): Column {
  const items = new Array<unknown>(arrays.length);
  for (let i = 0; i < arrays.length; i++) items[i] = arrays[i]![position];
  return items;
}

/** One column per name, unless some object has other properties or another order. */
function fieldsOf(objects: readonly Fields[], names: readonly string[]): Column[] | undefined {
  const columns = names.map(() => new Array<unknown>(objects.length));
  for (let i = 0; i < objects.length; i++) {
    const object = objects[i]!;
    let field = 0;
    for (const name in object) {
      if (name !== names[field]) return undefined;
      columns[field++]![i] = object[name];
    }
    if (field !== names.length) return undefined;
  }
  return columns;
}
