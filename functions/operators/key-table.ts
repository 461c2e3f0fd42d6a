import { hashKey, hashString, keysEqual, mix } from "../../core/keys/equality.ts";
import { estimateBytes } from "../../core/size.ts";
import { detach } from "../memory/detach.ts";
import { freshArray } from "../memory/record-holder.ts";

/** Eleven bytes and a leading 1, which marks the length, fill three 32-bit words. */
const MAX_PACKED_LENGTH = 11;
const INITIAL_SLOTS = 16;

/** Open addressing. A slot is `width` integers: a hash, then a key's number plus one or 0 if free, then any others. */
class Slots {
  readonly width: number;
  cells: Int32Array;
  #used = 0;

  constructor(width: number) {
    this.width = width;
    this.cells = new Int32Array(width * INITIAL_SLOTS);
  }

  fill(at: number, hash: number, index: number): void {
    this.cells[at] = hash;
    this.cells[at + 1] = index + 1;
    if (2 * ++this.#used * this.width > this.cells.length) this.#grow();
  }

  #grow(): void {
    const { width, cells: old } = this;
    const cells = (this.cells = new Int32Array(2 * old.length));
    for (let from = 0; from < old.length; from += width) {
      if (old[from + 1] === 0) continue;
      let at = Math.imul(old[from]!, width);
      while (cells[(at &= cells.length - 1) + 1] !== 0) at += width;
      for (let i = 0; i < width; i++) cells[at + i] = old[from + i]!;
    }
  }
}

/**
 * Numbers distinct keys from 0 in order of first appearance. `Map` would compare arrays by identity and stop at
 * 16.7 million entries. A look-up's time goes on cache misses, so integers and short strings lie in the slots
 * themselves: one miss, where following a pointer to the key takes three.
 */
export class KeyTable {
  readonly keys = freshArray<unknown>();
  readonly #integers = new Slots(2);
  readonly #shortStrings = new Slots(4);
  readonly #others = new Slots(2);

  get bytes(): number {
    const cells = this.#integers.cells.length + this.#shortStrings.cells.length + this.#others.cells.length;
    return estimateBytes(this.keys) + 4 * cells;
  }

  /** The key's number. A new key gets the next one if `add` is set, and otherwise -1. */
  indexOf(key: unknown, add: boolean): number {
    if (typeof key === "string") return this.#indexOfString(key, add);
    if (typeof key === "number" && (key | 0) === key) return this.#indexOfInteger(key | 0, add);
    return this.#indexOfOther(key, hashKey(key), add);
  }

  /** No two integers have the same hash. */
  #indexOfInteger(key: number, add: boolean): number {
    const hash = mix(key);
    const { cells } = this.#integers;
    for (let at = hash << 1; ; at += 2) {
      const index = cells[(at &= cells.length - 1) + 1]! - 1;
      if (index < 0) return add ? this.#add(key, this.#integers, at, hash) : -1;
      if (cells[at] === hash) return index;
    }
  }

  /** Given the same high and middle words, no two low words give the same hash, so the slot need not hold that one. */
  #indexOfString(key: string, add: boolean): number {
    const { length } = key;
    if (length > MAX_PACKED_LENGTH) return this.#indexOfOther(key, hashString(key), add);
    let high = 0;
    let middle = 0;
    let low = 1;
    for (let i = 0; i < length; i++) {
      const code = key.charCodeAt(i);
      if (code > 255) return this.#indexOfOther(key, hashString(key), add);
      high = (high << 8) | (middle >>> 24);
      middle = (middle << 8) | (low >>> 24);
      low = (low << 8) | code;
    }
    const hash = mix(low ^ mix(middle ^ Math.imul(high, 0x9e3779b1)));
    const { cells } = this.#shortStrings;
    for (let at = hash << 2; ; at += 4) {
      const index = cells[(at &= cells.length - 1) + 1]! - 1;
      if (index >= 0) {
        if (cells[at] === hash && cells[at + 2] === high && cells[at + 3] === middle) return index;
        continue;
      }
      if (!add) return -1;
      cells[at + 2] = high;
      cells[at + 3] = middle;
      return this.#add(key, this.#shortStrings, at, hash);
    }
  }

  #indexOfOther(key: unknown, hash: number, add: boolean): number {
    const { cells } = this.#others;
    for (let at = hash << 1; ; at += 2) {
      const index = cells[(at &= cells.length - 1) + 1]! - 1;
      if (index < 0) return add ? this.#add(detach(key), this.#others, at, hash) : -1;
      if (cells[at] === hash && keysEqual(this.keys[index], key)) return index;
    }
  }

  #add(key: unknown, slots: Slots, at: number, hash: number): number {
    const index = this.keys.push(key) - 1;
    slots.fill(at, hash, index);
    return index;
  }
}
