import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { misuse } from "../pipeline/blame.ts";
import { withPartitions } from "./map-partitions.ts";
import type { OperatorRun } from "./operator-run.ts";

const CHUNK_LENGTH = 1 << 16;
const MAX_STDERR = 2000;

/** Writes each record as a line to a program's input, and emits the lines of its output. No shell is involved. */
export function pipe(
  run: OperatorRun,
  [program, ...args]: readonly string[],
  env: Readonly<Record<string, string>>,
): Promise<void> {
  const { out, site } = run;
  return withPartitions(run, async ([records]) => {
    const child = spawn(program!, args, { env: { ...process.env, ...env } });
    await once(child, "spawn").catch((error: Error) => {
      throw misuse(site, `cannot start ${program}: ${error.message}`);
    });
    let stderr = "";
    child.stderr
      .setEncoding("utf8")
      .on("data", (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR)));

    const writing = pipeline(chunksOf(records!), child.stdin).catch((error: NodeJS.ErrnoException) => {
      // A program such as `head` may stop reading.
      if (error.code !== "EPIPE" && error.code !== "ERR_STREAM_PREMATURE_CLOSE") throw error;
    });
    const reading = new Promise<void>((resolve, reject) => {
      const lines = createInterface({ input: child.stdout, crlfDelay: Infinity }).on("close", resolve);
      lines.on("line", (line) => {
        try {
          out.add(line);
        } catch (error) {
          reject(error);
          lines.removeAllListeners("line");
        }
      });
    });
    try {
      const [[code, signal]] = await Promise.all([once(child, "close"), writing, reading]);
      if (code !== 0)
        throw new Error(`${program} ended with ${signal ?? `status ${code}`}: ${stderr.trim()}`);
    } finally {
      child.kill("SIGKILL");
    }
  });
}

function* chunksOf(records: Iterable<unknown>): Generator<string> {
  let chunk = "";
  for (const record of records) {
    chunk += `${typeof record === "object" ? JSON.stringify(record) : String(record)}\n`;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = "";
  }
  yield chunk;
}
