import { readdirSync } from "node:fs";
import { Terminal } from "@xterm/headless";
import { expect, test, vi } from "vitest";
import { CLI, start } from "../support/command-line.ts";
import { folderWith } from "../support/temp-folder.ts";

const CTRL_C = "\x03";
const CTRL_D = "\x04";

/** Runs flashover on a pseudo-terminal, by way of util-linux's `script`, and emulates the screen. */
function onTerminal(args, cwd) {
  const terminal = new Terminal({ cols: 120, rows: 10, allowProposedApi: true });
  const command = `stty cols 120 rows 10; exec "${process.execPath}" "${CLI}" ${args}`;
  const env = { TERM: "xterm", NODE_REPL_HISTORY: "", TMPDIR: cwd };
  const { child, ended } = start("script", ["-qefc", command, "/dev/null"], { cwd, env });
  child.stdout.on("data", (text) => terminal.write(text));
  const screen = () => {
    const { active } = terminal.buffer;
    const lines = Array.from({ length: active.length }, (_, y) => active.getLine(y).translateToString(true));
    return lines.join("\n").trimEnd();
  };
  const shows = (pattern) => vi.waitFor(() => expect(screen()).toMatch(pattern), 40_000);
  const press = (keys) => child.stdin.write(keys);
  return {
    screen,
    shows,
    press,
    async enter(line) {
      await shows(/flashover>$/);
      press(line);
      await vi.waitFor(() => expect(screen()).toContain(line), 40_000);
      press("\r");
    },
    async exitCode() {
      const { code } = await ended;
      await new Promise((resolve) => terminal.write("", resolve));
      return code;
    },
  };
}

test("word count can be typed into the shell line by line", async () => {
  const cwd = folderWith({ "hamlet.txt": "to be or not to be\nthat is the question\nbe all\n" });
  const shell = onTerminal("shell", cwd);
  await shell.enter('const stopWords = new Set(["to", "the"])');
  await shell.enter('const lines = sc.textFile("hamlet.txt")');
  await shell.enter(
    'const words = lines.flatMap((line) => line.split(" ")).filter((word) => !stopWords.has(word))',
  );
  await shell.enter("const counts = words.map((word) => [word, 1]).reduceByKey((a, b) => a + b)");
  await shell.enter("[await counts.count(), await counts.top(1, ([, n]) => n)]");
  await shell.shows(/\n\[ 7, \[ \[ 'be', 3 \] \] \]\nflashover>$/);
  shell.press(CTRL_D);
  expect(await shell.exitCode()).toBe(0);
  expect(readdirSync(cwd)).toEqual(["hamlet.txt"]);
});

test("Ctrl-C cancels the shell's running job, and the next one works", async () => {
  const shell = onTerminal("shell", folderWith());
  await shell.enter("await sc.range(1).foreach(() => { for (;;); })");
  await shell.shows(/Stage 0 .*running/);
  shell.press(CTRL_C);
  await shell.enter("[await sc.range(10).sum(), sc.jobs[0].status]");
  await shell.shows(/\n\[ 45, 'cancelled' \]\nflashover>$/);
  expect(shell.screen()).not.toContain("running");
});

test("bars leave no trace among the lines that a program and its tasks print", async () => {
  const cwd = folderWith({
    "job.mjs": `
      import { setTimeout as sleep } from "node:timers/promises";
      import { Context } from "flashover";
      const ticking = setInterval(() => console.log("driver"), 450);
      await new Context({ parallelism: 1 }).range(0, 8, 1, 8).foreach(async (n) => {
        console.log("task " + n);
        await sleep(300);
      });
      clearInterval(ticking);`,
  });
  const program = onTerminal("run job.mjs", cwd);
  await program.shows(/Stage 0 .*\d\/8/);
  expect(await program.exitCode()).toBe(0);
  const lines = program.screen().split("\n");
  expect(lines.filter((line) => line !== "driver")).toEqual(Array.from({ length: 8 }, (_, n) => `task ${n}`));
});
