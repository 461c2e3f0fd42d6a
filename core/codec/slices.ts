/** What a frame's records should take in memory, about. */
export const FRAME_BYTES = 1 << 20;

/** Cuts `count` records that take `bytes` in all into `[start, end]` ranges of about `target` bytes. */
export function* slicesOf(count: number, bytes: number, target = FRAME_BYTES): Generator<[number, number]> {
  const length = Math.ceil(count / Math.max(1, Math.round(bytes / target)));
  for (let start = 0; start < count; start += length) yield [start, Math.min(count, start + length)];
}
