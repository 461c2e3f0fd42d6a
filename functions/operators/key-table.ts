import { hashKey, hashString, keysEqual, mix } from "../../core/keys/equality.ts";
import { estimateBytes } from "../../core/size.ts";
import { detach } from "../memory/detach.ts";
import { freshArray } from "../memory/record-holder.ts";

const INITIAL_SLOTS = 256;

/**
 * Numbers distinct keys from 0 in order of first appearance. `Map` would compare arrays by identity, stop at
 * 16.7 million entries, and be half as fast.
 */
export class KeyTable {
  readonly keys = freshArray<unknown>();
  /** Open addressing. Each slot is two integers: a hash, and the key's number plus one, or 0 if the slot is free. */
  #slots = new Int32Array(2 * INITIAL_SLOTS);
  /** Until another kind of key comes, equal hashes mean equal keys, and a look-up need not touch `keys`. */
  #onlyIntegers = true;

  get bytes(): number {
    return estimateBytes(this.keys) + this.#slots.byteLength;
  }

  /** The key's number. A new key gets the next one if `add` is set, and otherwise -1. */
  indexOf(key: unknown, add: boolean): number {
    if (typeof key === "string") return this.#indexOfString(key, add);
    if (typeof key === "number" && (key | 0) === key && this.#onlyIntegers)
      return this.#indexOfInteger(key | 0, add);
    return this.#indexOfOther(key, add);
  }

  // The same probe three times over, since V8 specialises each comparison for the one kind of key that it sees.

  #indexOfString(key: string, add: boolean): number {
    const hash = hashString(key);
    const slots = this.#slots;
    for (let at = hash << 1; ; at += 2) {
      const index = slots[(at &= slots.length - 1) + 1]! - 1;
      if (index < 0) return add ? this.#add(key, hash, at, false) : -1;
      if (slots[at] === hash && this.keys[index] === key) return index;
    }
  }

  #indexOfInteger(key: number, add: boolean): number {
    const hash = mix(key);
    const slots = this.#slots;
    for (let at = hash << 1; ; at += 2) {
      const index = slots[(at &= slots.length - 1) + 1]! - 1;
      if (index < 0) return add ? this.#add(key, hash, at, true) : -1;
      if (slots[at] === hash) return index;
    }
  }

  #indexOfOther(key: unknown, add: boolean): number {
    const hash = hashKey(key);
    const slots = this.#slots;
    for (let at = hash << 1; ; at += 2) {
      const index = slots[(at &= slots.length - 1) + 1]! - 1;
      if (index < 0) return add ? this.#add(key, hash, at, false) : -1;
      if (slots[at] === hash && keysEqual(this.keys[index], key)) return index;
    }
  }

  #add(key: unknown, hash: number, at: number, isInteger: boolean): number {
    const count = this.keys.push(isInteger ? key : detach(key));
    this.#onlyIntegers &&= isInteger;
    this.#slots[at] = hash;
    this.#slots[at + 1] = count;
    if (4 * count > this.#slots.length) this.#grow();
    return count - 1;
  }

  #grow(): void {
    const old = this.#slots;
    const slots = (this.#slots = new Int32Array(2 * old.length));
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      let at = old[from]! << 1;
      while (slots[(at &= slots.length - 1) + 1] !== 0) at += 2;
      slots[at] = old[from]!;
      slots[at + 1] = old[from + 1]!;
    }
  }
}
