import { expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const { sc } = localContext();

test("20,000 chained maps", async () => {
  let rdd = sc.parallelize([0], 1);
  for (let i = 0; i < 20_000; i++) rdd = rdd.map((n) => n + 1);
  expect(await rdd.collect()).toEqual([20_000]);
  expect((await rdd.toDebugString()).split("\n")).toHaveLength(20_001);
});

test("5,000 chained unions", async () => {
  let rdd = sc.parallelize([0], 1);
  for (let i = 1; i <= 5000; i++) rdd = rdd.union(sc.parallelize([i], 1));
  expect(await rdd.count()).toBe(5001);
});

test("10,000 chained operators that each end a fused loop", async () => {
  let rdd = sc.parallelize([0], 1);
  for (let i = 0; i < 5000; i++) rdd = rdd.mapPartitions((all) => [...all].map((n) => n + 1)).coalesce(1);
  expect(await rdd.collect()).toEqual([5000]);
});
