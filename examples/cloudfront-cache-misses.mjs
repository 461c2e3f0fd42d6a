// Which paths pull the most bytes from the origin? Reads CloudFront's standard logs.
// Usage: node examples/cloudfront-cache-misses.mjs 's3://my-logs/cdn/E2QWRUHEXAMPLE.2025-03-*.gz'
import { Context } from "flashover";

const [logs] = process.argv.slice(2);
if (!logs) throw new Error("Usage: cloudfront-cache-misses.mjs LOGS");

// Places among the tab-separated fields of sc-bytes, cs-uri-stem and x-edge-result-type.
const [BYTES, PATH, RESULT] = [3, 7, 13];

function parseRequest(line) {
  const fields = line.split("\t");
  const hit = fields[RESULT] === "Hit" || fields[RESULT] === "RefreshHit";
  const missedBytes = fields[RESULT] === "Miss" ? Number(fields[BYTES]) : 0;
  return [fields[PATH], { requests: 1, hits: hit ? 1 : 0, missedBytes }];
}

const sc = new Context();
const costliest = await sc
  .textFile(logs)
  .filter((line) => !line.startsWith("#")) // Each file opens with #Version and #Fields.
  .map(parseRequest)
  .reduceByKey((a, b) => ({
    requests: a.requests + b.requests,
    hits: a.hits + b.hits,
    missedBytes: a.missedBytes + b.missedBytes,
  }))
  .map(([path, { requests, hits, missedBytes }]) => ({
    path,
    missedBytes,
    hitPercent: Math.round((100 * hits) / requests),
  }))
  .takeOrdered(10, ({ path, missedBytes }) => [-missedBytes, path]);
await sc.stop();

console.table(costliest);
