import fc from "fast-check";
import { expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const { sc } = localContext();

const OTHER = [
  [0, 5],
  [1, 6],
  [1, 7],
  [9, 8],
];
const other = () => sc.parallelize(OTHER, 2);
const valuesOf = (pairs, key) => pairs.filter(([k]) => k === key).map(([, v]) => v);
const keysOf = (pairs) => [...new Set(pairs.map(([key]) => key))];
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const totals = (pairs) => keysOf(pairs).map((key) => [key, sum(valuesOf(pairs, key))]);
const inOther = ([key, value]) => valuesOf(OTHER, key).includes(value);
const distinct = (pairs) => [...new Map(pairs.map((pair) => [String(pair), pair])).values()];
const orZero = (values) => (values.length > 0 ? values : [0]);

/** Each takes pairs of numbers to pairs of numbers: first on an RDD, then on an array. */
const STEPS = {
  map: [
    (rdd, n) => rdd.map(([k, v]) => [(k + v) % 7, v + n]),
    (pairs, n) => pairs.map(([k, v]) => [(k + v) % 7, v + n]),
  ],
  filter: [
    (rdd, n) => rdd.filter(([, v]) => v % 5 !== n),
    (pairs, n) => pairs.filter(([, v]) => v % 5 !== n),
  ],
  flatMapValues: [
    (rdd) => rdd.flatMapValues((v) => [v, v + 1]),
    (pairs) =>
      pairs.flatMap(([k, v]) => [
        [k, v],
        [k, v + 1],
      ]),
  ],
  mapPartitions: [(rdd) => rdd.mapPartitions((all) => [...all].reverse(), true), (pairs) => pairs],
  mapAsync: [
    (rdd, n) => rdd.mapAsync(async ([k, v]) => [v % 3, k], n),
    (pairs) => pairs.map(([k, v]) => [v % 3, k]),
  ],
  union: [(rdd) => rdd.union(other()), (pairs) => [...pairs, ...OTHER]],
  selfUnion: [(rdd) => rdd.union(rdd), (pairs) => [...pairs, ...pairs]],
  selfZip: [(rdd) => rdd.keys().zip(rdd.values()), (pairs) => pairs],
  coalesce: [(rdd, n) => rdd.coalesce(n), (pairs) => pairs],
  repartition: [(rdd, n) => rdd.repartition(n), (pairs) => pairs],
  partitionBy: [
    (rdd, n) => rdd.partitionBy({ numPartitions: n, getPartition: (key) => key % n }),
    (pairs) => pairs,
  ],
  cache: [(rdd) => rdd.cache(), (pairs) => pairs],
  sortByKey: [(rdd, n) => rdd.sortByKey(n % 2 === 0, n), (pairs) => pairs],
  filterByRange: [
    (rdd, n) => rdd.filterByRange(n, n + 3),
    (pairs, n) => pairs.filter(([k]) => k >= n && k <= n + 3),
  ],
  distinct: [(rdd) => rdd.distinct(), distinct],
  reduceByKey: [(rdd) => rdd.reduceByKey((a, b) => a + b), totals],
  groupByKey: [(rdd, n) => rdd.groupByKey(n).mapValues(sum), totals],
  join: [
    (rdd) => rdd.join(other()).mapValues(([a, b]) => a * b),
    (pairs) => pairs.flatMap(([k, a]) => valuesOf(OTHER, k).map((b) => [k, a * b])),
  ],
  fullOuterJoin: [
    (rdd, n) => rdd.fullOuterJoin(other(), n).mapValues(([a = 0, b = 0]) => a + b),
    (pairs) =>
      keysOf([...pairs, ...OTHER]).flatMap((k) =>
        orZero(valuesOf(pairs, k)).flatMap((a) => orZero(valuesOf(OTHER, k)).map((b) => [k, a + b])),
      ),
  ],
  cogroup: [
    (rdd) => rdd.cogroup(other()).mapValues((sides) => sum(sides.flat())),
    (pairs) => totals([...pairs, ...OTHER]),
  ],
  subtract: [(rdd) => rdd.subtract(other()), (pairs) => pairs.filter((pair) => !inOther(pair))],
  intersection: [(rdd) => rdd.intersection(other()), (pairs) => distinct(pairs.filter(inOther))],
};

test("values are combined in order, also while keys are too many for combining to pay", async () => {
  const pairs = sc.range(0, 900_000, 1, 1).map((n) => [n % 300_000, [Math.floor(n / 300_000)]]);
  const orders = pairs.reduceByKey((a, b) => [...a, ...b], 2).values();
  expect([...(await orders.countByValue())]).toEqual([[[0, 1, 2], 300_000]]);
});

test("every step takes an RDD that has no partitions", async () => {
  for (const [name, [onRdd, onArray]] of Object.entries(STEPS)) {
    const records = await onRdd(sc.emptyRDD(), 2).collect();
    expect([name, records.map(String).sort()]).toEqual([name, onArray([], 2).map(String).sort()]);
  }
});

test("random pipelines agree with array code, and give the same order each time", async () => {
  const count = fc.integer({ min: 1, max: 4 });
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(STEPS)), count), {
    minLength: 2,
    maxLength: 6,
  });
  const input = fc.array(fc.tuple(fc.nat(6), fc.nat(8)), { maxLength: 40, size: "medium" });
  const property = fc.asyncProperty(input, count, steps, async (pairs, slices, chosen) => {
    const build = () =>
      chosen.reduce((rdd, [name, n]) => STEPS[name][0](rdd, n), sc.parallelize(pairs, slices));
    const expected = chosen.reduce((rows, [name, n]) => STEPS[name][1](rows, n), pairs);
    const records = await build().collect();
    expect(records.map(String).sort()).toEqual(expected.map(String).sort());
    expect(await build().collect()).toEqual(records);
  });
  await fc.assert(property, { seed: 11, numRuns: 60 });
});
