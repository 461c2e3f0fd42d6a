// Six familiar jobs, as a JavaScript user would write them. Classic.scala holds their twins.
import { linesInAnyOrder, linesInOrder } from "../saved-output.mjs";
import { add, lines, PARTITIONS, rows } from "./job-parts.mjs";

function wordcount(sc, { inputs: [words], output }) {
  return lines(sc, words)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey(add, PARTITIONS)
    .map(([word, n]) => `${word}\t${n}`)
    .saveAsTextFile(output);
}

async function topn(sc, { inputs: [integers] }) {
  const tops = await lines(sc, integers)
    .repartition(5)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey(add)
    .repartition(10)
    .sortByKey(true, 100)
    .map(([word, n]) => [n, word])
    .mapPartitions((pairs) => [...pairs].sort((a, b) => a[0] - b[0]).slice(-100))
    .collect();
  return tops
    .map(([n]) => n)
    .sort((a, b) => a - b)
    .slice(-10);
}

function sort(sc, { inputs: [records], output }) {
  return lines(sc, records)
    .map((record) => [record.slice(0, 10), record.slice(10)])
    .sortByKey(true, PARTITIONS)
    .map(([key, rest]) => key + rest)
    .saveAsTextFile(output);
}

async function events(sc, { inputs: [log] }) {
  const totals = await lines(sc, log)
    .map((line) => JSON.parse(line))
    .filter((event) => event.status === 200)
    .map((event) => [event.path, [1, event.bytes]])
    .reduceByKey((a, b) => [a[0] + b[0], a[1] + b[1]], PARTITIONS)
    .collect();
  return [totals.length, totals.reduce((sum, [, [, bytes]]) => sum + bytes, 0)];
}

async function join(sc, { inputs }) {
  const users = rows(sc, inputs[0]).map((f) => [Number(f[0]), f[2]]);
  const orders = rows(sc, inputs[1]).map((f) => [Number(f[1]), Number(f[2])]);
  const totals = await orders
    .join(users, PARTITIONS)
    .map(([, [cents, country]]) => [country, cents])
    .reduceByKey(add)
    .collect();
  return [totals.length, totals.reduce((sum, [, cents]) => sum + cents, 0)];
}

async function pagerank(sc, { inputs: [edges] }) {
  const links = lines(sc, edges)
    .map((line) => line.split(" "))
    .map((f) => [Number(f[0]), Number(f[1])])
    .groupByKey(PARTITIONS)
    .cache();
  let ranks = links.mapValues(() => 1);
  for (let i = 0; i < 10; i++) {
    ranks = links
      .join(ranks)
      .values()
      .flatMap(([targets, rank]) => targets.map((target) => [target, rank / targets.length]))
      .reduceByKey(add, PARTITIONS)
      .mapValues((sum) => 0.15 + 0.85 * sum);
  }
  const total = await ranks.values().sum();
  await links.unpersist();
  return Math.round(total);
}

export const classic = {
  name: "classic",
  jobs: [
    {
      name: "wordcount",
      about: "count words and save",
      inputs: ["words.txt"],
      run: wordcount,
      digest: linesInAnyOrder,
    },
    { name: "topn", about: "four shuffles to the commonest numbers", inputs: ["integers.txt"], run: topn },
    {
      name: "sort",
      about: "sort 100-byte records and save",
      inputs: ["records.txt"],
      run: sort,
      digest: linesInOrder,
    },
    { name: "events", about: "parse JSON, filter and total", inputs: ["events.jsonl"], run: events },
    { name: "join", about: "join orders to users", inputs: ["users.txt", "orders.txt"], run: join },
    { name: "pagerank", about: "ten rounds over cached links", inputs: ["links.txt"], run: pagerank },
  ],
};
