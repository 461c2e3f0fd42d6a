import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Context } from "flashover";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { flashover, replayFrom } from "../support/command-line.ts";
import { folderWith } from "../support/temp-folder.ts";

let folder;
let replays;

beforeEach(() => {
  folder = folderWith();
  // The command has to survive a shell.
  vi.stubEnv("XDG_CACHE_HOME", join(folder, "Ada's $cache"));
  replays = join(process.env.XDG_CACHE_HOME, "flashover", "replay");
});

afterEach(() => vi.unstubAllEnvs());

/** The message with which `job` fails. By then its context has stopped, and its scratch is gone. */
async function failureOf(job) {
  const sc = new Context({ parallelism: 1, maxTaskAttempts: 1 });
  const error = await job(sc).catch((error) => error);
  await sc.stop();
  return error.message;
}

test("a task that read a shuffle, a cached block and a broadcast fails again at the user's line", async () => {
  const cwd = folderWith({
    "job.ts": `import { Context } from "flashover";
      const sc = new Context({ parallelism: 1, maxTaskAttempts: 1 });
      const unit = sc.broadcast("apples");
      const cached = sc.range(0, 4, 1, 2).cache();
      await cached.count();
      const sums = sc.range(0, 100, 1, 4).map((n) => [n % 2, n]).reduceByKey((a, b) => a + b, 2);
      await sums.zipPartitions(cached, (pairs, numbers): never => {
        throw new RangeError([...pairs] + " " + unit.value + " " + [...numbers]);
      }).count();`,
  });
  const failed = await flashover(["run", "job.ts"], { cwd });
  const [headline] = failed.stderr.match(/RangeError: [\d,]+ apples \d,\d/);
  const replayed = await replayFrom(failed.stderr);
  expect(replayed.code).toBe(1);
  expect(replayed.stderr).toContain(`${headline}\n    at ${cwd}/job.ts:8:15\n`);
});

test("a replayed save that now succeeds leaves the real output alone", async () => {
  const [fixed, output] = [join(folder, "fixed"), join(folder, "output")];
  const message = await failureOf((sc) =>
    sc
      .range(0, 3, 1, 1)
      .map(() => readFileSync(fixed, "utf8"))
      .saveAsTextFile(output),
  );
  writeFileSync(fixed, "fine");
  const before = readdirSync(folder, { recursive: true });
  expect(await replayFrom(message)).toMatchObject({ code: 0, stderr: expect.stringContaining("succeeded") });
  expect(readdirSync(folder, { recursive: true })).toEqual(before);
});

test("a task that ends its process does not pass for one that succeeded", async () => {
  const message = await failureOf((sc) => sc.range(1).foreach(() => process.exit(0)));
  expect(await replayFrom(message)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("before it had finished"),
  });
});

test("saved tasks are private, and those over a week old are swept away", async () => {
  const fail = (sc) => sc.range(1).foreach(() => null.field);
  await failureOf(fail);
  const daysAgo = (days) => join(replays, `${Date.now() - days * 86_400_000}-context-0.task`);
  const files = [daysAgo(8), daysAgo(6), join(replays, "notes.txt")];
  for (const file of files) writeFileSync(file, "");
  await failureOf(fail);
  expect(files.map(existsSync)).toEqual([false, true, true]);
  expect(statSync(replays).mode & 0o777).toBe(0o700);
});

test("if the task cannot be saved, the job's own error still arrives", async () => {
  writeFileSync(process.env.XDG_CACHE_HOME, "a file where the folder should be");
  const message = await failureOf((sc) => sc.range(1).foreach(() => null.field));
  expect(message).toContain("Cannot read properties of null");
  expect(message).not.toMatch(/^ +replay/m);
});
