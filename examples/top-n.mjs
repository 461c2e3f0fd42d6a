// The ten most frequent tokens, the long way round: three shuffles and a sort, to show how jobs share stages.
// Usage: node examples/top-n.mjs INPUT
import { Context } from "flashover";

const [input] = process.argv.slice(2);
if (!input) throw new Error("Usage: top-n.mjs INPUT");
const sc = new Context();

const topTen = (pairs) => [...pairs].sort(([a], [b]) => b - a).slice(0, 10);

const candidates = await sc
  .textFile(input, 10)
  .repartition(5)
  .flatMap((line) => line.match(/\S+/g) ?? [])
  .map((token) => [token, 1])
  .reduceByKey((a, b) => a + b)
  .repartition(10)
  .sortByKey(true, 100)
  .map(([token, n]) => [n, token])
  .mapPartitions(topTen)
  .collect();

for (const [n, token] of topTen(candidates)) console.log(String(n).padStart(8), token);
for (const { id, stages } of sc.jobs)
  console.error(`job ${id}: ${stages.map(({ status }) => status).join(", ")}`);

await sc.stop();
