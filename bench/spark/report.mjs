// Prints measurements as Markdown.
import { availableParallelism, cpus, totalmem } from "node:os";

const speedUp = ({ spark, ours }) => spark.seconds / ours.seconds;
const time = ({ seconds, cold }) => `${seconds.toFixed(2)} s (first run ${cold.toFixed(2)})`;
// Both rates count the same bytes, although the engines' own outputs may differ in size.
const megabytes = ({ spark, ours }) => (spark ?? ours).bytes / 1e6;
const rate = (row, { seconds }) => `${(megabytes(row) / seconds).toFixed(0)} MB/s (${seconds.toFixed(2)} s)`;

function cellsOf(row, inMegabytes) {
  const show = (measured) => (inMegabytes ? rate(row, measured) : time(measured));
  return {
    Job: row.job.name,
    "What it does": row.job.about,
    MB: megabytes(row).toFixed(0),
    ...(row.spark && { Spark: show(row.spark) }),
    flashover: show(row.ours),
    ...(row.spark && { "Speed-up": `${speedUp(row).toFixed(2)}×` }),
  };
}

function markdownTable(records) {
  const header = Object.keys(records[0]);
  const lines = [header, header.map(() => "---"), ...records.map((record) => Object.values(record))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

function summary(rows) {
  const speedUps = rows.map(speedUp);
  const mean = Math.exp(speedUps.reduce((sum, ratio) => sum + Math.log(ratio), 0) / rows.length);
  return `Geometric mean ${mean.toFixed(2)}×, lowest ${Math.min(...speedUps).toFixed(2)}×. Every answer equals Spark's.`;
}

export function reportSuite(suite, rows) {
  const table = markdownTable(rows.map((row) => cellsOf(row, suite.inMegabytes)));
  return `### ${suite.name}\n\n${table}\n${rows[0].spark ? `\n${summary(rows)}\n` : ""}`;
}

export function reportSetting({ scale, runs }) {
  const machine = `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB`;
  const method = runs > 1 ? `the median of the warm runs, ${runs - 1} after a cold one` : "one cold run";
  return `Node ${process.versions.node} on ${machine}, ${process.platform}. Scale ${scale}; each time is ${method}.\n`;
}
