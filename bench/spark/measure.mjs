// Runs one job several times on one engine. The first run is cold; the median of the rest is its time.
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { ensureInput } from "./inputs.mjs";
import { launchSpark } from "./launch-spark.mjs";
import { sizeOf } from "./saved-output.mjs";

const suites = fileURLToPath(new URL("suites", import.meta.url));

export async function onSpark(job, { inputs, outputs, scale }) {
  const sources = (await readdir(suites)).filter((name) => name.endsWith(".scala"));
  return launchSpark({
    sources: sources.map((name) => join(suites, name)),
    main: "TimeJob",
    args: [job.name, String(scale), String(inputs.length), ...inputs, ...outputs],
  });
}

export async function onFlashover(job, { inputs, outputs, scale, memoryMb }) {
  const { Context } = await import("flashover");
  const sc = new Context({ progress: false, memoryMb });
  let peakBytes = 0;
  sc.on("taskEnd", ({ metrics }) => (peakBytes = Math.max(peakBytes, metrics.peakMemoryBytes)));
  try {
    const runs = [];
    for (const output of outputs) {
      const start = performance.now();
      const answer = await job.run(sc, { inputs, output, scale });
      runs.push({ answer, peakBytes, seconds: (performance.now() - start) / 1000 });
    }
    return runs;
  } finally {
    await sc.stop();
  }
}

function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** Gives a job's times, its answer, and the size of what it read or, if it reads nothing, of what it saved. */
export async function measure(engine, job, { data, scale, runs, memoryMb }) {
  const inputs = [];
  for (const name of job.inputs) inputs.push(await ensureInput(name, { data, scale }));

  const folder = await mkdtemp(join(tmpdir(), "flashover-bench-output-"));
  try {
    const outputs = Array.from({ length: runs }, (_, run) => join(folder, `run-${run}`));
    const results = await engine(job, { inputs, outputs, scale, memoryMb });
    const [cold, ...warm] = results.map(({ seconds }) => seconds);
    return {
      cold,
      peakBytes: results.at(-1).peakBytes,
      seconds: warm.length > 0 ? median(warm) : cold,
      answer: job.digest ? await job.digest(outputs.at(-1)) : String(results.at(-1).answer),
      bytes: (inputs.length > 0 ? inputs : [outputs.at(-1)]).reduce((sum, path) => sum + sizeOf(path), 0),
    };
  } finally {
    await rm(folder, { recursive: true });
  }
}
