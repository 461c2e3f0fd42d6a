import { afterEach, beforeEach, expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const MEMORY_MB = 256;
const { sc } = localContext({ memoryMb: MEMORY_MB, maxTaskAttempts: 1 });
const timeout = 300_000;

let tasks = [];
sc.on("taskEnd", ({ metrics }) => tasks.push(metrics));
beforeEach(() => void (tasks = []));
afterEach(() => {
  expect(Math.max(...tasks.map(({ peakMemoryBytes }) => peakMemoryBytes)) / 2 ** 20).toBeLessThan(MEMORY_MB);
  expect(tasks.some(({ spilledBytes }) => spilledBytes > 0)).toBe(true);
});

test("a partition of a gigabyte is sorted", { timeout }, async () => {
  const records = sc
    .range(0, 10e6, 1, 4)
    .map((n) => [String((n * 7919) % 10e6).padStart(10, "0"), String(n).padEnd(90, "x")]);
  const inPlace = records
    .sortByKey(true, 1)
    .zipWithUniqueId()
    .filter(([[key], position]) => Number(key) === position);
  expect(await inPlace.count()).toBe(10e6);
});

test("20 million keys, more than a Map can hold, are aggregated in one partition", { timeout }, async () => {
  const totals = sc
    .range(0, 25e6, 1, 2)
    .map((n) => [n % 20e6, 1])
    .reduceByKey((a, b) => a + b, 1);
  expect(await totals.values().stats()).toMatchObject({ count: 20e6, sum: 25e6, max: 2 });
});

test("totals that grow are spilled too", { timeout }, async () => {
  const push = (list, item) => (list.push(item), list);
  const lists = sc
    .range(0, 4e6, 1, 1)
    .map((n) => [n % 5000, `item ${n}`.padEnd(60)])
    .aggregateByKey([], push, (a, b) => a.concat(b), 1);
  expect(await lists.map(([, list]) => list.length).stats()).toMatchObject({
    count: 5000,
    min: 800,
    max: 800,
  });
});

test("objects are grouped in one partition", { timeout }, async () => {
  const groups = sc
    .range(0, 6e6, 1, 2)
    .map((n) => [`user ${n % 1e6}`, { n, page: `/page/${n % 977}` }])
    .groupByKey(1);
  expect(await groups.map(([, visits]) => visits.length).stats()).toMatchObject({
    count: 1e6,
    min: 6,
    max: 6,
  });
});

test("a join streams a key that outgrows memory", { timeout }, async () => {
  const crowd = sc.range(0, 4e6, 1, 2).map((n) => ["hot", String(n).padEnd(80)]);
  const few = sc
    .parallelize(
      [
        ["hot", 1],
        ["hot", 2],
        ["cold", 3],
      ],
      1,
    )
    .cache();
  expect(
    await few
      .partitionBy(1)
      .mapValues((n) => n)
      .leftOuterJoin(crowd, 1)
      .count(),
  ).toBe(8e6 + 1);
});

test("a cached partition larger than memory is read by mapPartitions", { timeout }, async () => {
  const cached = sc
    .range(0, 5e6, 1, 1)
    .map((n) => String(n).padEnd(100))
    .cache();
  function* lengths(lines) {
    for (const line of lines) yield line.length;
  }
  expect([await cached.count(), await cached.mapPartitions(lengths).sum()]).toEqual([5e6, 500e6]);
});

test("one group too large for an array fails with its key and advice", { timeout }, async () => {
  const groups = sc
    .range(0, 3e6, 1, 2)
    .map((n) => ["everyone", String(n).padEnd(100)])
    .groupByKey(1);
  await expect(groups.count()).rejects.toThrow(/'everyone'.*reduceByKey/);
});
