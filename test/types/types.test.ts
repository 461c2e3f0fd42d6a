import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";

test("types flow through a program without casts, and misuse does not compile", () => {
  const { stdout, status } = spawnSync("npx tsc -p test/types", { encoding: "utf8", shell: true });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
