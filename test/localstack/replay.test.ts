import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { flashover, replayFrom } from "../support/command-line.ts";
import { folderWith } from "../support/temp-folder.ts";

/** Runs a program on Lambda, takes its input away, and replays the task that failed. */
async function failAndReplay(lines) {
  const cwd = folderWith({
    "orders.txt": "ant 1\nbee 2\nant 4\nbee many\n",
    "job.mjs": `import { Context } from "flashover";
      const orders = new Context({ maxTaskAttempts: 1 }).textFile("orders.txt", 2).map((line) => line.split(" "));
      ${lines}`,
  });
  const failed = await flashover(["run", "job.mjs", "--backend", "lambda"], { cwd });
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining(" replay s3://") });
  rmSync(join(cwd, "orders.txt"));
  const replayed = await replayFrom(failed.stderr);
  expect(replayed.code).toBe(1);
  return [failed.stderr, replayed.stderr];
}

test("a task that failed on a local file's record fails the same way under replay", async () => {
  for (const printed of await failAndReplay("await orders.map(([, n]) => BigInt(n)).count();")) {
    expect(printed).toContain("SyntaxError: Cannot convert many to a BigInt");
    expect(printed).toMatch(/at .*job\.mjs:3:35/);
    expect(printed).toContain("orders.txt");
  }
});

test("a task that failed after a shuffle fails the same way under replay", async () => {
  for (const printed of await failAndReplay(
    "await orders.groupByKey(1).mapValues((all) => all.map(BigInt)).count();",
  )) {
    expect(printed).toContain("SyntaxError: Cannot convert many to a BigInt");
    expect(printed).toMatch(/at .*job\.mjs:3:57/);
  }
});
