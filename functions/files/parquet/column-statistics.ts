import type { Statistics } from "hyparquet";
import { detach } from "../../memory/detach.ts";
import type { Stored } from "./encode-values.ts";

const MAX_BOUND_LENGTH = 1024;
/** From here up, the order of UTF-16 code units differs from that of UTF-8, which readers go by. */
const UNSAFE_IN_A_BOUND = /[\ud800-\uffff]/;

/** A chunk's least and greatest value, by which other engines skip row groups. Wrong ones would hide rows. */
export class ColumnStatistics {
  nulls = 0;
  #min: Stored | undefined;
  #max: Stored | undefined;
  #ordered = true;

  add(value: Stored): void {
    if (typeof value === "object" || Number.isNaN(value)) this.#ordered = false;
    else if (this.#min === undefined) this.#min = this.#max = value;
    else if (value > this.#max!) this.#max = value;
    else if (value < this.#min) this.#min = value;
  }

  result(): Statistics {
    const null_count = BigInt(this.nulls);
    const [min, max] = [this.#min, this.#max];
    if (!this.#ordered || !isSafeBound(min) || !isSafeBound(max)) return { null_count };
    // The two zeros compare as equal, so either may be among the values.
    return {
      null_count,
      min_value: min === 0 ? -0 : detach(min),
      max_value: max === 0 ? 0 : detach(max),
    };
  }
}

const isSafeBound = (bound: Stored | undefined) =>
  typeof bound !== "string" || (bound.length <= MAX_BOUND_LENGTH && !UNSAFE_IN_A_BOUND.test(bound));
