import { sumOf } from "../arrays.ts";
import { readBinaries } from "./binary.ts";
import { ByteReader } from "./bytes.ts";
import type { ClassRegistry } from "./classes.ts";
import { type Graph, rebuildGraph } from "./graph.ts";
import { Kind } from "./kinds.ts";
import { readNumbers } from "./numbers.ts";
import { objectsFrom, tuplesFrom } from "./rows.ts";
import { readStrings } from "./strings.ts";

/** Reads what `ColumnWriter` wrote. */
export class ColumnReader {
  readonly #input: ByteReader;
  readonly #classes: ClassRegistry;

  constructor(bytes: Uint8Array, classes: ClassRegistry) {
    this.#input = new ByteReader(bytes);
    this.#classes = classes;
  }

  /** If the next column holds pairs, reads their keys and values without making the pairs. */
  readPairs(count: number): { keys: unknown[]; values: unknown[] } | undefined {
    if (this.#input.peek(0) !== Kind.tuple || this.#input.peek(1) !== 2) return undefined;
    this.#input.take(2);
    return { keys: this.read(count), values: this.read(count) };
  }

  read(count: number): unknown[] {
    const input = this.#input;
    const kind = input.u8() as Kind;
    switch (kind) {
      case Kind.undefined:
        return new Array(count).fill(undefined);
      case Kind.null:
        return new Array(count).fill(null);
      case Kind.boolean:
        return readNumbers(count, input).map(Boolean);
      case Kind.number:
        return readNumbers(count, input);
      case Kind.string:
        return readStrings(count, input);
      case Kind.bigint:
        return readStrings(count, input).map(BigInt);
      case Kind.date:
        return readNumbers(count, input).map((time) => new Date(time));
      case Kind.binary:
        return readBinaries(count, input);
      case Kind.regExp:
        return readStrings(count, input).map(parseRegExp);
      case Kind.url:
        return readStrings(count, input).map((href) => new URL(href));
      case Kind.array:
        return this.#lists(count);
      case Kind.tuple:
        return tuplesFrom(this.#columns(input.u8(), count), count);
      case Kind.object: {
        const names = readStrings(input.u32(), input);
        return objectsFrom(names, this.#columns(names.length, count), count);
      }
      case Kind.dictionary:
        return this.#entries(count).map(Object.fromEntries);
      case Kind.map:
        return this.#entries(count).map((entries) => new Map(entries));
      case Kind.set:
        return this.#lists(count).map((items) => new Set(items));
      case Kind.graph:
        return rebuildGraph(this.read(1)[0] as Graph, count, this.#classes);
      case Kind.mixed:
        return this.#mixed(count);
    }
  }

  #columns(length: number, count: number): unknown[][] {
    return Array.from({ length }, () => this.read(count));
  }

  #lists(count: number): unknown[][] {
    const lengths = readNumbers(count, this.#input);
    const items = this.read(sumOf(lengths));
    if (count === 1) return [items];
    const lists = new Array<unknown[]>(count);
    for (let i = 0, offset = 0; i < count; i++) lists[i] = items.slice(offset, (offset += lengths[i]!));
    return lists;
  }

  #entries(count: number): [unknown, unknown][][] {
    const keys = this.#lists(count);
    return this.#lists(count).map((values, i) => values.map((value, j) => [keys[i]![j], value]));
  }

  #mixed(count: number): unknown[] {
    const groupOfValue = readNumbers(count, this.#input);
    const sizes: number[] = [];
    for (const group of groupOfValue) sizes[group] = (sizes[group] ?? 0) + 1;
    const groups = sizes.map((size) => this.read(size).values());
    return groupOfValue.map((group) => groups[group]!.next().value);
  }
}

function parseRegExp(literal: string): RegExp {
  const end = literal.lastIndexOf("/");
  return new RegExp(literal.slice(1, end), literal.slice(end + 1));
}
