// Jobs of other shapes, so that speed is not judged on strings and numbers alone. Shapes.scala holds their twins.
import { add, lines, PARTITIONS, rows } from "./job-parts.mjs";

function rollup(sc, { inputs: [sales] }) {
  return rows(sc, sales)
    .map((f) => [[f[0], f[1], Number(f[2])], Number(f[3])])
    .reduceByKey(add, PARTITIONS)
    .map(([[, , day], cents]) => [1, day * cents])
    .reduce((a, b) => [a[0] + b[0], a[1] + b[1]]);
}

function latest(sc, { inputs: [profiles] }) {
  return rows(sc, profiles)
    .map((f) => ({
      id: Number(f[0]),
      version: Number(f[1]),
      name: f[2],
      country: f[3],
      score: Number(f[4]),
      active: f[5] === "true",
    }))
    .keyBy((profile) => profile.id)
    .reduceByKey((a, b) => (a.version > b.version ? a : b), PARTITIONS)
    .values()
    .filter((profile) => profile.active)
    .map((profile) => profile.score + profile.name.length + profile.country.length)
    .sum();
}

function distinct(sc, { inputs: [devices] }) {
  return lines(sc, devices).distinct(PARTITIONS).count();
}

function sessions(sc, { inputs: [clicks] }) {
  return rows(sc, clicks)
    .map((f) => [f[0], Number(f[1])])
    .groupByKey(PARTITIONS)
    .map(([, seconds]) => {
      const sorted = seconds.toSorted((a, b) => a - b);
      return sorted.filter((second, i) => i === 0 || second - sorted[i - 1] > 1800).length;
    })
    .sum();
}

async function reconcile(sc, { inputs }) {
  const ledger = (path) => rows(sc, path).map((f) => [f[0], Number(f[1])]);
  const counts = await ledger(inputs[0])
    .fullOuterJoin(ledger(inputs[1]), PARTITIONS)
    .values()
    .map(([ours, theirs]) => {
      if (ours === undefined) return "theirs";
      if (theirs === undefined) return "ours";
      return ours === theirs ? "equal" : "different";
    })
    .countByValue();
  return ["equal", "different", "ours", "theirs"].map((outcome) => counts.get(outcome));
}

async function skew(sc, { inputs }) {
  const plays = rows(sc, inputs[0]).map((f) => [Number(f[0]), Number(f[1])]);
  const songs = rows(sc, inputs[1]).map((f) => [Number(f[0]), f[1]]);
  const totals = await plays
    .join(songs, PARTITIONS)
    .map(([, [seconds, artist]]) => [artist, seconds])
    .reduceByKey(add)
    .values()
    .collect();
  return [totals.length, Math.max(...totals), totals.reduce(add)];
}

function nearest(centres, point) {
  let best = 0;
  let least = Infinity;
  for (let i = 0; i < centres.length; i++) {
    let distance = 0;
    for (let axis = 0; axis < point.length; axis++) {
      const gap = point[axis] - centres[i][axis];
      distance += gap * gap;
    }
    if (distance < least) {
      best = i;
      least = distance;
    }
  }
  return best;
}

async function kmeans(sc, { inputs }) {
  const points = lines(sc, inputs[0])
    .map((line) => line.split(" ").map(Number))
    .cache();
  let centres = await points.take(10);
  for (let round = 0; round < 10; round++) {
    const totals = await points
      .map((point) => [nearest(centres, point), [point, 1]])
      .reduceByKey((a, b) => [a[0].map((sum, axis) => sum + b[0][axis]), a[1] + b[1]], PARTITIONS)
      .collect();
    centres = totals.sort((a, b) => a[0] - b[0]).map(([, [sums, count]]) => sums.map((sum) => sum / count));
  }
  await points.unpersist();
  return centres.map((centre) => Math.round(centre.reduce(add)));
}

function ranking(sc, { inputs: [scores] }) {
  return rows(sc, scores)
    .map((f) => [Number(f[0]), f[1], Number(f[2])])
    .sortBy(([player, country, score]) => [country, -score, player], true, PARTITIONS)
    .zipWithIndex()
    .map(([[player], rank]) => (player % 1000) * (rank % 1000))
    .sum();
}

export const shapes = {
  name: "shapes",
  jobs: [
    { name: "rollup", about: "total by a key of three parts", inputs: ["sales.txt"], run: rollup },
    { name: "latest", about: "keep the newest object of each id", inputs: ["profiles.txt"], run: latest },
    { name: "distinct", about: "count millions of distinct strings", inputs: ["devices.txt"], run: distinct },
    { name: "sessions", about: "group by user and sort each group", inputs: ["clicks.txt"], run: sessions },
    {
      name: "reconcile",
      about: "full outer join of two ledgers",
      inputs: ["ledger-ours.txt", "ledger-bank.txt"],
      run: reconcile,
    },
    {
      name: "skew",
      about: "join with half the rows on one key",
      inputs: ["plays.txt", "songs.txt"],
      run: skew,
    },
    { name: "kmeans", about: "ten rounds over cached points", inputs: ["points.txt"], run: kmeans },
    { name: "ranking", about: "sort by three fields and number", inputs: ["scores.txt"], run: ranking },
  ],
};
