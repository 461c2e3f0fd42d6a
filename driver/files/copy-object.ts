import type { ObjectStore } from "../../core/store/object-store.ts";

export const COPIES_AT_ONCE = 8;

/** Streams an object through the driver, between its disk and the scratch that Lambda can reach. */
export async function copyObject(
  store: ObjectStore,
  from: { readonly path: string; readonly size: number; readonly version?: string },
  to: string,
  signal: AbortSignal,
): Promise<void> {
  signal.throwIfAborted();
  const writer = store.create(to);
  try {
    for await (const chunk of store.read(from.path, { start: 0, end: from.size, version: from.version })) {
      signal.throwIfAborted();
      writer.write(chunk);
      await writer.ready();
    }
    await writer.close();
  } catch (error) {
    await writer.abort();
    throw error;
  }
}
