// npm run simulate -- --seeds 10000     runs seeds 1 to 10,000
// npm run simulate -- --seed 42         replays one, printing every event and command
import { parseArgs } from "node:util";
import { simulate, type Tally } from "./simulation.ts";

const { seed, seeds } = parseArgs({
  options: { seed: { type: "string" }, seeds: { type: "string", default: "1000" } },
}).values;
if (!/^[1-9]\d*$/.test(seed ?? seeds))
  throw new RangeError("--seed and --seeds take a whole number above zero");

const tally: Tally = {};
if (seed) simulate(Number(seed), tally, console.log);
else for (let next = 1; next <= Number(seeds); next++) simulate(next, tally);

console.table(Object.fromEntries(Object.entries(tally).sort()));
console.log(seed ? `Seed ${seed} passes.` : `${seeds} seeds pass.`);
