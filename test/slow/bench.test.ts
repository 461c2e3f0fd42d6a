import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

test("the benchmark generates its inputs and reports each suite", { timeout: 300_000 }, async () => {
  const data = mkdtempSync(join(tmpdir(), "bench-"));
  onTestFinished(() => rmSync(data, { recursive: true }));
  const args = ["bench/spark/compare.mjs", "--alone", "--scale", "0.001", "--runs", "1", "--data", data];
  const { stdout } = await promisify(execFile)(process.execPath, args);
  expect(stdout.match(/^### .*/gm)).toEqual(["### classic", "### shapes", "### files"]);
  expect(stdout).toMatch(/^\| write-parquet .* MB\/s/m);
});
