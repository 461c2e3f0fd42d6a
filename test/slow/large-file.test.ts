import { createWriteStream, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const { sc, folder } = localContext({ memoryMb: 256 });

test("a gzip file longer than any string is streamed in and out", { timeout: 300_000 }, async () => {
  const [input, output] = [join(folder, "lines.gz"), join(folder, "out")];
  const block = Buffer.from(`${"x".repeat(99)}\n`.repeat(10_000));
  await pipeline(Array(600).fill(block), createGzip(), createWriteStream(input));

  const lines = sc.textFile(input);
  expect(await lines.count()).toBe(6_000_000);
  await lines.saveAsTextFile(output);
  expect(statSync(join(output, "part-00000")).size).toBe(600_000_000);
});
