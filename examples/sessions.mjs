// Cuts the page views in nginx or Apache "combined" logs into sessions, and saves them as JSON Lines.
// Usage: node examples/sessions.mjs LOGS OUTPUT
import { Context } from "flashover";

const [logs, output] = process.argv.slice(2);
if (!output) throw new Error("Usage: sessions.mjs LOGS OUTPUT");

const IDLE_MS = 30 * 60_000;
const LINE = /^(\S+) \S+ \S+ \[([^\]]+)\] "\S+ ([^\s?"]+)[^"]*" (\d{3}) \S+ "[^"]*" "([^"]*)"$/;

const sc = new Context();
const unreadable = sc.accumulator(0);

/** One request, or none for a line that was cut short or never was HTTP. */
function parseLine(line) {
  const match = LINE.exec(line);
  if (!match) {
    unreadable.add(1);
    return [];
  }
  const [, ip, stamp, path, status, agent] = match;
  // 04/Mar/2025:10:15:00 +0100 becomes 04 Mar 2025 10:15:00 +0100.
  const time = Date.parse(stamp.replace(":", " ").replaceAll("/", " "));
  return [{ ip, agent, time, path, status: Number(status) }];
}

const isPageView = ({ status, path, agent }) =>
  status < 400 && !/\.(css|js|png|ico)$/.test(path) && !/bot|spider/i.test(agent);

function sessionsOf([[ip, agent], views]) {
  const sessions = [];
  for (const { time, path } of views.sort((a, b) => a.time - b.time)) {
    if (sessions.length === 0 || time - sessions.at(-1).end > IDLE_MS) {
      sessions.push({ ip, agent, start: new Date(time), landing: path, views: 0 });
    }
    sessions.at(-1).end = new Date(time);
    sessions.at(-1).views++;
  }
  return sessions;
}

await sc
  .textFile(logs)
  .flatMap(parseLine)
  .filter(isPageView)
  .map(({ ip, agent, time, path }) => [[ip, agent], { time, path }])
  .groupByKey()
  .flatMap(sessionsOf)
  .saveAsJsonFile(output);
await sc.stop();

console.log(`Saved the sessions in ${output}. Lines that could not be read: ${unreadable.value}`);
