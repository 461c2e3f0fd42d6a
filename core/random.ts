import { hashKey, mix } from "./keys/equality.ts";

/** Numbers in [0, 1) that depend only on the seed and the stream, so that a rerun draws the same ones. */
export function seededRandom(seed: number, stream: number): () => number {
  // A counter and a key: streams that meet at one count still differ.
  const state = Int32Array.of(hashKey([seed, stream]), hashKey([stream, seed, 1]));
  return () => (mix(mix((state[0]! += 0x9e3779b9) | 0) ^ state[1]!) >>> 0) / 2 ** 32;
}
