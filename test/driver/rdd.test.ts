import { existsSync } from "node:fs";
import { join } from "node:path";
import { Context, HashPartitioner, JobFailedError, RangePartitioner, TaskContext } from "flashover";
import { describe, expect, test } from "vitest";
import { localContext } from "../support/context.ts";

const { sc, folder } = localContext();
const add = (a, b) => a + b;
const lastJob = () => sc.jobs.at(-1);
const numbered = (count, slices) => sc.range(0, count, 1, slices).map((n) => [n, n]);

describe("keys and values", () => {
  test("equal keys from different workers form one group", async () => {
    const keys = [["x", 1], ["x", 1], ["x", "1"], { p: 1, q: 2 }, { q: 2, p: 1 }];
    const counts = await sc
      .parallelize(keys, 5)
      .map((key) => [key, 1])
      .reduceByKey(add, 3)
      .collect();
    expect(counts).toHaveLength(3);
    expect(counts).toEqual(
      expect.arrayContaining([
        [["x", 1], 2],
        [["x", "1"], 1],
        [{ p: 1, q: 2 }, 2],
      ]),
    );
  });

  test("a zero that is changed in place is copied for each key and partition", async () => {
    const zero = [];
    const push = (list, item) => (list.push(item), list);
    const concat = (a, b) => a.concat(b);
    const pairs = sc.parallelize(
      [
        ["m", 1],
        ["n", 2],
        ["m", 3],
      ],
      1,
    );
    expect(await pairs.aggregateByKey(zero, push, concat).collectAsMap()).toEqual(
      new Map([
        ["m", [1, 3]],
        ["n", [2]],
      ]),
    );
    expect(await pairs.aggregate(zero, push, concat)).toHaveLength(3);
    expect(zero).toEqual([]);
  });

  test("instances of the user's classes cross a shuffle, the cache and collect", async () => {
    class Money {
      #cents;
      constructor(cents) {
        this.#cents = cents;
      }
      get cents() {
        return this.#cents;
      }
      plus(other) {
        return new Money(this.#cents + other.#cents);
      }
    }
    const totals = sc
      .parallelize([new Money(5), new Money(7)], 2)
      .keyBy(() => "all")
      .foldByKey(new Money(0), (a, b) => a.plus(b))
      .cache();
    const [total] = await totals.values().collect();
    expect(total).toBeInstanceOf(Money);
    expect(total.cents).toBe(12);
  });

  test("changing a record changes neither the cache nor the caller's array", async () => {
    const items = [{ n: 1 }, { n: 2 }];
    const cached = sc.parallelize(items, 1).cache();
    items[0].n = 100;
    const bump = () => cached.map((item) => ++item.n).collect();
    expect([await bump(), await bump()]).toEqual([
      [2, 3],
      [2, 3],
    ]);
  });

  test("a function gets exactly the documented arguments", async () => {
    expect(await sc.parallelize(["10", "10", "10"], 1).map(parseInt).collect()).toEqual([10, 10, 10]);
    expect(await sc.parallelize([1, 5, 3], 3).reduce(Math.max)).toBe(5);
  });

  test("bigints add up exactly, and strings are not added at all", async () => {
    expect(await sc.parallelize([2n ** 60n, 1n], 3).sum()).toBe(2n ** 60n + 1n);
    await expect(sc.parallelize(["1", "2"]).sum()).rejects.toThrow(/sum at .*map\(Number\)/);
  });

  test("collectAsMap compares array keys by value", async () => {
    expect([
      ...(await sc
        .parallelize([
          [[1], "a"],
          [[1], "b"],
        ])
        .collectAsMap()),
    ]).toEqual([[[1], "b"]]);
  });
});

describe("only what is needed is computed", () => {
  test("co-partitioned RDDs are joined, cogrouped and subtracted with no further shuffle", async () => {
    const left = numbered(20, 2)
      .reduceByKey(add, 3)
      .mapValues((n) => n + 1)
      .filter(() => true);
    const right = numbered(10, 4).partitionBy(new HashPartitioner(3));
    for (const combined of [
      left.join(right),
      left.cogroup(right),
      left.subtractByKey(right),
      left.union(right).groupByKey(),
    ]) {
      await combined.count();
      expect(lastJob().stages).toHaveLength(3);
    }
    expect((await left.join(right).dependencies()).map(({ kind }) => kind)).toEqual(["oneToOne", "oneToOne"]);
    expect(await left.join(right, 5).dependencies()).toEqual([
      { kind: "shuffle", rdd: left },
      { kind: "shuffle", rdd: right },
    ]);
    expect(await left.map((pair) => pair).getPartitioner()).toBeUndefined();
  });

  test("a partitioner that has been changed since is another partitioner", async () => {
    const partitioner = {
      numPartitions: 2,
      shift: 0,
      getPartition(key) {
        return (key + this.shift) % 2;
      },
    };
    const left = numbered(6, 2).partitionBy(partitioner);
    expect((await left.reduceByKey(add, partitioner).dependencies())[0].kind).toBe("oneToOne");
    partitioner.shift = 1;
    expect(await left.join(numbered(6, 2).partitionBy(partitioner)).count()).toBe(6);
  });

  test("lookup and filterByRange prune partitions", async () => {
    const sorted = numbered(1000, 2).sortByKey(true, 10);
    expect(await sorted.getPartitioner()).toBeInstanceOf(RangePartitioner);
    expect(await sorted.lookup(500)).toEqual([500]);
    expect(lastJob().stages.at(-1).tasks).toBe(1);
    expect(await sorted.filterByRange(10, 12).keys().collect()).toEqual([10, 11, 12]);
    expect(lastJob().stages.at(-1).tasks).toBe(1);
  });

  test("take stops an endless generator in the first partition", async () => {
    const endless = sc.range(0, 50, 1, 50).flatMap(function* (n) {
      for (;;) yield n++;
    });
    expect(await endless.take(3)).toEqual([0, 1, 2]);
    expect(lastJob().stages.map(({ tasks }) => tasks)).toEqual([1]);
  });

  test("the top-N job samples in four stages, then runs five of which three are skipped", async () => {
    await sc
      .range(0, 2000, 1, 10)
      .repartition(5)
      .map((n) => [n % 500, 1])
      .reduceByKey(add)
      .repartition(10)
      .sortByKey(true, 100)
      .collect();
    const [sampling, main] = sc.jobs.slice(-2).map(({ stages }) => stages.map(({ status }) => status).sort());
    expect(sampling).toEqual(["succeeded", "succeeded", "succeeded", "succeeded"]);
    expect(main).toEqual(["skipped", "skipped", "skipped", "succeeded", "succeeded"]);
  });

  test("small reducers share a task where no count was given", async () => {
    let tasks = 0;
    const stop = sc.on("taskEnd", () => tasks++);
    expect(await numbered(400, 40).reduceByKey(add).glom().count()).toBe(40);
    stop();
    expect(tasks).toBeLessThan(60);
  });

  test("toDebugString shows each side of a join, and where it is shuffled", async () => {
    const joined = numbered(4, 2).reduceByKey(add).join(numbered(2, 1)).cache();
    expect((await joined.toDebugString()).replace(/ at \S+/g, "").split("\n")).toEqual([
      "(2) join [cached]",
      "  (2) reduceByKey",
      "    +-(2) reduceByKey",
      "    (2) map",
      "    (2) range",
      "  +-(1) map",
      "  (1) range",
    ]);
  });

  test("a checkpoint forgets its lineage", async () => {
    sc.setCheckpointDir(join(folder, "checkpoints"));
    const totals = numbered(10, 2).reduceByKey(add, 2).checkpoint();
    expect(await totals.count()).toBe(10);
    expect([totals.isCheckpointed(), await totals.dependencies(), await totals.lookup(4)]).toEqual([
      true,
      [],
      [4],
    ]);
    expect(existsSync(join(folder, "checkpoints"))).toBe(true);
  });

  test("a tree of many partitions keeps their order", async () => {
    const letters = Array.from({ length: 70 }, (_, i) => String.fromCharCode(48 + i));
    expect(await sc.parallelize(letters, 70).treeReduce(add)).toBe(letters.join(""));
    expect(lastJob().stages).toHaveLength(2);
  });
});

test.each([
  ["sortBy", (rdd) => rdd.sortBy((n) => n).collect()],
  ["zipWithIndex", (rdd) => rdd.zipWithIndex().collect()],
  ["takeSample", (rdd) => rdd.takeSample(false, 2)],
  ["histogram", (rdd) => rdd.histogram(2)],
  ["saveAsParquetFile", (rdd) => rdd.map((n) => ({ n })).saveAsParquetFile(join(folder, "parquet"))],
])("an accumulator counts once although %s takes two passes", async (_, act) => {
  const seen = sc.accumulator(0);
  await act(sc.range(0, 10, 1, 3).map((n) => (seen.add(1), n)));
  expect(seen.value).toBe(10);
});

describe("functions that wait", () => {
  test("foreach waits for a promise from a function that is not async", async () => {
    const done = sc.accumulator(0);
    await sc
      .range(0, 6, 1, 2)
      .foreach(() => new Promise((resolve) => setTimeout(resolve, 2)).then(() => done.add(1)));
    expect(done.value).toBe(6);
  });

  test("mapAsync keeps to its concurrency", async () => {
    let running = 0;
    const peaks = sc.range(0, 40, 1, 1).mapAsync(async (n) => {
      const seen = ++running;
      await new Promise((resolve) => setTimeout(resolve, n % 3));
      running--;
      return seen;
    }, 5);
    expect(await peaks.max()).toBe(5);
  });

  test("a perWorker value is made once in each worker", async () => {
    const token = sc.perWorker(() => Math.random());
    const tokens = () =>
      sc
        .range(0, 8, 1, 8)
        .map(() => token.value)
        .collect();
    expect(new Set([...(await tokens()), ...(await tokens())]).size).toBeLessThanOrEqual(2);
  });

  test("pipe passes words as they are, and reports a failing program", async () => {
    const one = sc.parallelize(["x"], 1);
    expect(await one.pipe(`echo 'a  b' "$HOME;" c\\ d`).collect()).toEqual(["a  b $HOME; c d"]);
    await expect(one.pipe(["sh", "-c", "echo broken >&2; exit 3"]).count()).rejects.toThrow(
      /status 3: broken/,
    );
  });
});

describe("bad arguments name the operator and the call site", () => {
  const here = (name) => new RegExp(`${name} at test/driver/rdd.test.ts:\\d+`);
  const numbers = () => sc.parallelize([1, 2, 3], 1);

  test.each([
    ["repartition", () => numbers().repartition(0)],
    ["reduceByKey", () => numbers().reduceByKey(add, 1.5)],
    ["sortByKey", () => numbers().sortByKey(8)],
    ["map", () => numbers().map()],
    ["filter", () => numbers().filter(async () => true)],
    ["join", () => numbers().join([])],
    ["sample", () => numbers().sample(false, 2)],
    ["parallelize", () => sc.parallelize([() => 1])],
    ["sortBy", () => numbers().sortBy((a, b) => a - b)],
    ["textFile", () => sc.textFile("a.txt", "b.txt")],
    ["accumulator", () => sc.accumulator()],
    ["on", () => sc.on("jobend", () => {})],
    ["new Context", () => new Context({ paralellism: 2 })],
  ])("%s, where it is defined", (name, define) => {
    expect(define).toThrow(here(name));
  });

  test.each([
    ["reduceByKey", () => numbers().reduceByKey(add), /must be a \[key, value\] pair, but one is 1/],
    [
      "groupByKey",
      () =>
        numbers()
          .map((n) => [new Map(), n])
          .groupByKey(),
      /cannot be a key/,
    ],
    ["sortBy", () => sc.parallelize([1, "a"], 1).sortBy((x) => x), /cannot be compared/],
    ["sortBy", () => sc.parallelize([1, "a"], 2).sortBy((x) => x), /cannot be compared/],
    ["flatMap", () => numbers().flatMap((n) => n), /must return an array/],
    ["filter", () => numbers().filter(() => Promise.resolve(false)), /mapAsync/],
    [
      "partitionBy",
      () => numbered(3, 1).partitionBy({ numPartitions: 2, getPartition: (key) => key }),
      /from 0 to 1, but gave 2/,
    ],
  ])("%s, once the records show it", async (name, define, problem) => {
    const error = await define()
      .collect()
      .catch((thrown) => thrown);
    expect(error.message).toMatch(here(name));
    expect(error.message).toMatch(problem);
  });

  test("an instance of a class is refused as a key, rather than never found", async () => {
    class Id {}
    const pairs = sc.parallelize([[new Id(), 1]]);
    await expect(pairs.lookup(new Id())).rejects.toThrow(here("lookup"));
    await expect(pairs.collectAsMap()).rejects.toThrow(here("collectAsMap"));
  });

  test("a function's error is the cause, with the user's file and line", async () => {
    const failing = numbers().map(() => {
      throw new RangeError(`attempt ${TaskContext.get().attemptNumber}`);
    });
    const error = await failing.count().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(JobFailedError);
    expect(error.cause).toBeInstanceOf(RangeError);
    expect(error.cause.message).toBe("attempt 3");
    expect(error.cause.stack).toMatch(/rdd\.test\.ts:\d+/);
  });
});
