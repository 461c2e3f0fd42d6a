/** As the bound of a type parameter, this makes TypeScript infer `[word, 1]` as a pair rather than an array. */
export type Hint = [Hint, Hint] | {} | null | undefined | void;

export type Pair<K, V> = readonly [K, V];

/** What a function over a whole partition may return. */
export type Records<T> = Iterable<T> | AsyncIterable<T> | Promise<Iterable<T> | AsyncIterable<T>>;

export const STORAGE_LEVELS = [
  "MEMORY_ONLY",
  "MEMORY_ONLY_SER",
  "MEMORY_AND_DISK",
  "MEMORY_AND_DISK_SER",
  "DISK_ONLY",
] as const;

/** Spark's names. They all mean the same here: blocks go to scratch, and workers keep what fits in memory. */
export type StorageLevel = (typeof STORAGE_LEVELS)[number];

/** Makes `[0, 0]` a pair too. With `Hint` as the bound, a zero of `0` would have the type `0`, not `number`. */
export type Zero<T> = T | [never, never];
