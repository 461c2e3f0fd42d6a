// Writes made-up, untidy input for every example. The same size and seed give the same bytes.
// Usage: node examples/sample-data/generate.mjs FOLDER [RECORDS=10000] [SEED=1] [DATA_SET...]
import { DATA_SETS, writeDataSet } from "./data-sets.mjs";

const [folder, records = 10_000, seed = 1, ...chosen] = process.argv.slice(2);
if (!folder || !(records > 0) || chosen.some((name) => !Object.hasOwn(DATA_SETS, name))) {
  console.error(
    `Usage: node generate.mjs FOLDER [RECORDS=10000] [SEED=1] [${Object.keys(DATA_SETS).join(" | ")}]...`,
  );
  process.exit(2);
}

for (const name of chosen.length > 0 ? chosen : Object.keys(DATA_SETS)) {
  writeDataSet(name, folder, { records: Number(records), seed: Number(seed) });
  console.log(`Wrote ${folder}/${name}`);
}
