// The scheduler's cases that also depend on what real workers and the real driver do.
import { rmSync } from "node:fs";
import { JobFailedError } from "flashover";
import { expect, onTestFinished, test, vi } from "vitest";
import { localContext } from "../../support/context.ts";

const { sc, stored } = localContext({ maxTaskAttempts: 1 });

test("a lost map output costs no attempt, even if the user's code wraps every error", async () => {
  const sums = sc
    .range(0, 100, 1, 4)
    .repartition(1)
    .mapPartitions((numbers) => {
      try {
        return [[...numbers].reduce((a, b) => a + b)];
      } catch (cause) {
        throw new Error("wrapped", { cause });
      }
    });
  await sums.collect();
  for (const path of stored("shuffle")) rmSync(path);
  expect(await sums.collect()).toEqual([4950]);
});

test("random rows that are lost after some were read are neither dropped nor repeated", async () => {
  const scattered = sc
    .range(0, 200, 1, 4)
    .map((n) => [Math.random(), n])
    .partitionBy(4)
    .values();
  const regrouped = scattered.repartition(2);
  await regrouped.count();
  // The first output of each shuffle goes, so the other three of the second come from rows that no longer exist.
  for (const path of stored("shuffle").filter((file) => /\/0-\d+$/.test(file))) rmSync(path);
  expect((await regrouped.collect()).sort((a, b) => a - b)).toEqual([...Array(200).keys()]);
});

test("one accumulator's merge that throws is logged, and the others and the job proceed", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const broken = sc.accumulator("driver", (total, next) => (total === "driver" ? JSON.parse("{") : next));
  const rows = sc.accumulator(0);
  await sc.range(0, 4, 1, 2).foreach(() => (broken.add("task"), rows.add(1)));
  expect(rows.value).toBe(4);
  expect(logged.mock.calls.join()).toMatch(/accumulator/);
});

test("a failure names the user's line first, and then the stage and partition", async () => {
  const parsed = sc.parallelize(["1", "{"], 2).map((text) => JSON.parse(text));
  const failure = await parsed.collect().catch((error) => error);
  expect(failure).toBeInstanceOf(JobFailedError);
  expect(failure.stack).toMatch(/\n\n +at collect \(\S*whole-engine.test.ts:\d+\)$/);
  expect(failure.cause).toBeInstanceOf(SyntaxError);
  expect(failure.message).toMatch(
    /^SyntaxError: .*\n +at .*whole-engine.test.ts:\d+.*\n\n +stage +\d+, collect at .*\n +partition +1, after 1 attempt\n/,
  );
});
