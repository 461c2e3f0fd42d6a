// Which routes fail most, and how slow are they? Reads an Application Load Balancer's access logs.
// Usage: node examples/alb-route-health.mjs s3://my-logs/AWSLogs/123456789012/elasticloadbalancing/eu-west-1/2025/03
import { Context } from "flashover";

const [logs] = process.argv.slice(2);
if (!logs) throw new Error("Usage: alb-route-health.mjs LOGS");

/** The first 13 fields are: type, time, balancer, client, target, three durations, two statuses, two sizes, "request". */
function parseRequest(line) {
  const fields = line.split(" ", 14);
  const [method, url] = [fields[12].slice(1), fields[13]];
  const path = url.replace(/^\w+:\/\/[^/]*|\?.*/g, "");
  return {
    route: `${method} ${path.replace(/\/\d+(?=\/|$)/g, "/:id")}`,
    failed: Number(fields[8]) >= 500,
    // The target's duration is -1 where no target answered.
    ms: fields[6] === "-1" ? undefined : Math.round(Number(fields[6]) * 1000),
  };
}

/** A tally of durations stays small however many requests there are, and still gives exact percentiles. */
function addRequest(health, { failed, ms }) {
  health.requests++;
  if (failed) health.failures++;
  if (ms !== undefined) health.durations.set(ms, (health.durations.get(ms) ?? 0) + 1);
  return health;
}

function mergeHealth(a, b) {
  for (const [ms, count] of b.durations) a.durations.set(ms, (a.durations.get(ms) ?? 0) + count);
  return { requests: a.requests + b.requests, failures: a.failures + b.failures, durations: a.durations };
}

function percentile(durations, fraction) {
  const tally = [...durations].sort(([a], [b]) => a - b);
  let left = fraction * tally.reduce((total, [, count]) => total + count, 0);
  return tally.find(([, count]) => (left -= count) <= 0)?.[0];
}

const sc = new Context();
const worst = await sc
  .textFile(logs)
  .map(parseRequest)
  .keyBy((request) => request.route)
  .aggregateByKey({ requests: 0, failures: 0, durations: new Map() }, addRequest, mergeHealth)
  .map(([route, { requests, failures, durations }]) => ({
    route,
    requests,
    failures,
    p95Ms: percentile(durations, 0.95),
  }))
  .takeOrdered(10, ({ route, failures }) => [-failures, route]);
await sc.stop();

console.table(worst);
