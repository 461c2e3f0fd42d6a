// `npm run bench:operators -- [NAME...]`: times every operator and action on a thousand records and on ten million.
// FLASHOVER_BACKEND chooses the backend, and SIZES other numbers of records.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Context } from "flashover";

const SIZES = (process.env.SIZES ?? "1e3,1e7").split(",").map(Number);
const PARTITIONS = 8;
const add = (a, b) => a + b;
const size = (records) => [[...records].length];

const folder = mkdtempSync(join(tmpdir(), "flashover-operators-"));
let saves = 0;
const output = () => join(folder, String(saves++));
const sc = new Context({ progress: false });
sc.setCheckpointDir(folder);

/** Each gives a promise, or an RDD to count. There are ten pairs for each key, and `lookup` has every other key once. */
const OPERATORS = {
  count: ({ numbers }) => numbers,
  parallelize: ({ count }) =>
    sc.parallelize(
      Array.from({ length: count }, (_, i) => i),
      PARTITIONS,
    ),
  map: ({ numbers }) => numbers.map((n) => n + 1),
  flatMap: ({ numbers }) => numbers.flatMap((n) => [n, n]),
  filter: ({ numbers }) => numbers.filter((n) => n % 2),
  mapPartitions: ({ numbers }) => numbers.mapPartitions(size),
  mapPartitionsWithIndex: ({ numbers }) =>
    numbers.mapPartitionsWithIndex(function* (index, all) {
      for (const n of all) yield n + index;
    }),
  mapAsync: ({ numbers }) => numbers.mapAsync(async (n) => n + 1),
  glom: ({ numbers }) => numbers.glom(),
  keyBy: ({ numbers }) => numbers.keyBy((n) => n % 10),
  union: ({ numbers }) => numbers.union(numbers),
  cartesian: ({ count }) => sc.range(0, count / 100, 1, 4).cartesian(sc.range(0, 100, 1, 2)),
  zip: ({ numbers }) => numbers.zip(numbers),
  zipPartitions: ({ numbers }) => numbers.zipPartitions(numbers, size),
  zipWithIndex: ({ numbers }) => numbers.zipWithIndex(),
  zipWithUniqueId: ({ numbers }) => numbers.zipWithUniqueId(),
  sample: ({ numbers }) => numbers.sample(false, 0.5),
  sampleWithReplacement: ({ numbers }) => numbers.sample(true, 0.5),
  randomSplit: ({ numbers }) => numbers.randomSplit([1, 1])[0],
  sampleByKey: ({ numbers }) =>
    numbers.keyBy((n) => (n % 2 ? "odd" : "even")).sampleByKey(false, { odd: 0.1, even: 0.9 }),
  coalesce: ({ numbers }) => numbers.coalesce(2),
  pipe: ({ numbers }) => numbers.pipe("cat"),
  repartition: ({ numbers }) => numbers.repartition(PARTITIONS),
  distinct: ({ numbers }) => numbers.distinct(),
  groupBy: ({ numbers }) => numbers.groupBy((n) => n % 1000),
  sortBy: ({ pairs }) => pairs.sortBy(([key]) => key),
  intersection: ({ numbers, lookup }) => numbers.intersection(lookup.keys()),
  subtract: ({ numbers, lookup }) => numbers.subtract(lookup.keys()),
  mapValues: ({ pairs }) => pairs.mapValues((n) => n + 1).values(),
  flatMapValues: ({ pairs }) => pairs.flatMapValues((n) => [n, n]).keys(),
  reduceByKey: ({ pairs }) => pairs.reduceByKey(add),
  foldByKey: ({ pairs }) => pairs.foldByKey(0, add),
  aggregateByKey: ({ pairs }) =>
    pairs.aggregateByKey(
      [0, 0],
      (t, n) => [t[0] + n, t[1] + 1],
      (a, b) => [a[0] + b[0], a[1] + b[1]],
    ),
  combineByKey: ({ pairs }) => pairs.combineByKey((n) => n, add, add),
  groupByKey: ({ pairs }) => pairs.groupByKey(),
  sortByKey: ({ pairs }) => pairs.sortByKey(),
  filterByRange: ({ pairs }) => pairs.filterByRange(10, 1000),
  partitionBy: ({ pairs }) => pairs.partitionBy(PARTITIONS),
  repartitionAndSortWithinPartitions: ({ pairs }) => pairs.repartitionAndSortWithinPartitions(PARTITIONS),
  join: ({ pairs, lookup }) => pairs.join(lookup),
  leftOuterJoin: ({ pairs, lookup }) => pairs.leftOuterJoin(lookup),
  rightOuterJoin: ({ pairs, lookup }) => pairs.rightOuterJoin(lookup),
  fullOuterJoin: ({ pairs, lookup }) => pairs.fullOuterJoin(lookup),
  cogroup: ({ pairs, lookup }) => pairs.cogroup(lookup),
  subtractByKey: ({ pairs, lookup }) => pairs.subtractByKey(lookup),
  cache: ({ pairs }) => pairs.cache(),
  checkpoint: ({ pairs }) => pairs.checkpoint(),
  collect: ({ pairs }) => pairs.collect(),
  first: ({ numbers }) => numbers.first(),
  take: ({ numbers }) => numbers.take(10),
  isEmpty: ({ numbers }) => numbers.isEmpty(),
  top: ({ numbers }) => numbers.top(10),
  takeOrdered: ({ pairs }) => pairs.takeOrdered(10),
  takeSample: ({ numbers }) => numbers.takeSample(false, 10),
  reduce: ({ numbers }) => numbers.reduce(add),
  fold: ({ numbers }) => numbers.fold(0, add),
  aggregate: ({ numbers }) => numbers.aggregate(0, add, add),
  treeReduce: ({ numbers }) => numbers.treeReduce(add),
  treeAggregate: ({ numbers }) => numbers.treeAggregate(0, add, add),
  min: ({ numbers }) => numbers.min(),
  max: ({ numbers }) => numbers.max(),
  sum: ({ numbers }) => numbers.sum(),
  stats: ({ numbers }) => numbers.stats(),
  histogram: ({ numbers }) => numbers.histogram(20),
  countByValue: ({ pairs }) => pairs.keys().countByValue(),
  countByKey: ({ pairs }) => pairs.countByKey(),
  countApproxDistinct: ({ numbers }) => numbers.countApproxDistinct(),
  collectAsMap: ({ pairs }) => pairs.collectAsMap(),
  lookup: ({ pairs }) => pairs.lookup(7),
  foreach: ({ numbers }) => numbers.foreach((n) => n),
  foreachPartition: ({ numbers }) => numbers.foreachPartition(size),
  async forAwait({ numbers }) {
    let total = 0;
    for await (const n of numbers) total += n;
    return total;
  },
  saveAsTextFile: ({ numbers }) => numbers.saveAsTextFile(output()),
  saveAsJsonFile: ({ rows }) => rows.saveAsJsonFile(output()),
  saveAsCsvFile: ({ rows }) => rows.saveAsCsvFile(output()),
  saveAsParquetFile: ({ rows }) => rows.saveAsParquetFile(output()),
  saveAsObjectFile: ({ rows }) => rows.saveAsObjectFile(output()),
};

async function millisecondsFor(operator, count) {
  const numbers = sc.range(0, count, 1, PARTITIONS);
  const inputs = {
    count,
    numbers,
    pairs: numbers.map((n) => [(n * 7919) % (count / 10), n]),
    rows: numbers.map((n) => ({ id: n, name: `row ${n % 1000}` })),
    lookup: sc.range(0, count / 10, 2, PARTITIONS).map((key) => [key, "found"]),
  };
  const start = performance.now();
  const result = operator(inputs);
  await (result instanceof Promise ? result : result.count());
  return Math.round(performance.now() - start);
}

try {
  await sc.range(0, PARTITIONS, 1, PARTITIONS).count();
  console.log(
    `| Operator | ${SIZES.map((count) => `${count.toLocaleString("en")} records, ms`).join(" | ")} |`,
  );
  console.log(`| --- |${" ---: |".repeat(SIZES.length)}`);
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(OPERATORS)) {
    const times = [];
    for (const count of SIZES) times.push(await millisecondsFor(OPERATORS[name], count));
    console.log(`| ${name} | ${times.join(" | ")} |`);
  }
} finally {
  await sc.stop();
  rmSync(folder, { recursive: true });
}
