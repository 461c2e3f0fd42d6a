const MB = 1 << 20;
/** Node itself, code, and buffers for reading and writing. */
const BASELINE_MB = 96;

export const MIN_MEMORY_MB = 192;

/** V8's share of a worker's memory. The young generation takes three semi-spaces. */
export function heapLimits(memoryMb: number): { semiSpaceMb: number; oldSpaceMb: number } {
  const semiSpaceMb = Math.min(32, 2 ** Math.floor(Math.log2(memoryMb / 24)));
  return { semiSpaceMb, oldSpaceMb: Math.floor(0.85 * (memoryMb - BASELINE_MB) - 3 * semiSpaceMb) };
}

/**
 * How much one operator may hold before it spills. A few hold records at once, and V8 needs room for garbage.
 * It depends on nothing but `memoryMb`, so that a rerun spills at the same records.
 */
export const operatorBytes = (memoryMb: number) => Math.floor(0.16 * (memoryMb - BASELINE_MB) * MB);

/** How large a part of an upload may be. It is held outside the heap, and TLS makes a copy. */
export const uploadPartMb = (memoryMb: number) => Math.floor((memoryMb - BASELINE_MB) / 12);
