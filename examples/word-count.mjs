// Prints the most frequent words of a text, and saves all the counts if given a folder for them.
// Usage: node examples/word-count.mjs INPUT [OUTPUT]
import { Context } from "flashover";

const [input, output] = process.argv.slice(2);
if (!input) throw new Error("Usage: word-count.mjs INPUT [OUTPUT]");
const sc = new Context();

const counts = sc
  .textFile(input)
  .flatMap((line) => line.toLowerCase().match(/\p{L}+/gu) ?? [])
  .map((word) => [word, 1])
  .reduceByKey((a, b) => a + b);

if (output) await counts.map(([word, n]) => `${word}\t${n}`).saveAsTextFile(output);
for (const [word, n] of await counts.top(10, ([, n]) => n)) console.log(String(n).padStart(8), word);

await sc.stop();
