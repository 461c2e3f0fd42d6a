// Finds the groups of accounts that links join, directly or not. Saves each account with the least id in its group.
// Usage: node examples/connected-components.mjs LINKS OUTPUT, where a line of LINKS is two ids or a # comment
import { Context } from "flashover";

const [linksPath, output] = process.argv.slice(2);
if (!output) throw new Error("Usage: connected-components.mjs LINKS OUTPUT");

const sc = new Context();

const neighbours = sc
  .textFile(linksPath)
  .map((line) => line.trim())
  .filter((line) => line !== "" && !line.startsWith("#"))
  .flatMap((line) => {
    const [a, b] = line.split(/\s+/).map(Number);
    return [
      [a, b],
      [b, a],
    ];
  })
  .groupByKey()
  .cache();
const partitioner = await neighbours.getPartitioner();

// Each account starts as a group of its own. In each round, those whose group changed offer it to their neighbours.
// With one partitioner throughout, only the offers are shuffled.
let accounts = neighbours.mapPartitions(
  (pairs) => Array.from(pairs, ([id]) => [id, { group: id, changed: true }]),
  true,
);
for (let round = 1, changes = Infinity; changes > 0; round++) {
  const previous = accounts;
  const offers = previous
    .filter(([, account]) => account.changed)
    .join(neighbours)
    .flatMap(([, [{ group }, ids]]) => ids.map((id) => [id, group]))
    .reduceByKey((a, b) => Math.min(a, b), partitioner);
  accounts = previous
    .leftOuterJoin(offers)
    .mapValues(([{ group }, offer = group]) => ({ group: Math.min(group, offer), changed: offer < group }))
    .cache();

  changes = await accounts.filter(([, account]) => account.changed).count();
  await previous.unpersist();
  console.log(`Round ${round}: ${changes} accounts changed group`);
}

await accounts.map(([id, { group }]) => `${id}\t${group}`).saveAsTextFile(output);
await sc.stop();
