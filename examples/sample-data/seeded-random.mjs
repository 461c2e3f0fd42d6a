/** Random choices that a seed repeats exactly (xorshift32). */
export class SeededRandom {
  #state;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1) || 1;
  }

  /** In [0, 1). */
  next() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) / 2 ** 32;
  }

  below(limit) {
    return Math.floor(this.next() * limit);
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** A rank below `limit` whose frequency falls as 1/rank, as that of words and links does. */
  zipf(limit) {
    return Math.floor(limit ** this.next()) - 1;
  }

  letters(length) {
    let text = "";
    for (let i = 0; i < length; i++) text += String.fromCharCode(97 + this.below(26));
    return text;
  }
}
