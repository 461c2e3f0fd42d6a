import { join } from "node:path";
import { expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const MEMORY_MB = 256;
const { sc, folder } = localContext({ memoryMb: MEMORY_MB, parallelism: 1, maxTaskAttempts: 1 });

test.each([
  ["saveAsParquetFile", "parquetFile"],
  ["saveAsObjectFile", "objectFile"],
])(
  "%s writes one file far larger than memory, and one task reads it",
  { timeout: 300_000 },
  async (save, read) => {
    const peaks = [];
    sc.on("taskEnd", ({ metrics }) => peaks.push(metrics.peakMemoryBytes / 2 ** 20));
    const path = join(folder, read);
    const count = 4_000_000;
    const rows = sc.range(0, count, 1, 1).map((id) => ({
      id,
      kind: `kind ${id % 50}`,
      text: `${Math.sin(id)} ${Math.cos(id)} ${Math.tan(id)}`,
      parts: [id / 3, id / 7],
    }));

    await rows[save](path);
    const ids = sc[read](path, { splitBytes: 2 ** 40 }).map((row) => row.id);
    expect(await ids.sum()).toBe((count * (count - 1)) / 2);
    expect(Math.max(...peaks)).toBeLessThan(MEMORY_MB);
  },
);
