import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { flashover, startFlashover } from "../../support/command-line.ts";
import { folderWith } from "../../support/temp-folder.ts";

test("TypeScript with top-level await runs where flashover is not installed, and prints only its own output", async () => {
  const cwd = folderWith({
    "scale.ts": "export enum Scale { Triple = 3 }\nexport default (n: number): number => n * Scale.Triple;",
    "job.ts": `
      import { Context } from "flashover";
      import triple from "./scale";
      const sc: Context = new Context({ parallelism: 1 });
      console.log(await sc.range(4).map(triple).sum());`,
  });
  expect(await flashover(["run", "job.ts"], { cwd })).toEqual({ code: 0, stdout: "18\n", stderr: "" });
});

test("CommonJS runs as the main module, with its arguments, the chosen backend and its own exit code", async () => {
  const cwd = folderWith({
    "job.cjs": `
      const { Context } = require("flashover");
      console.log(typeof Context, require.main === module, process.env.FLASHOVER_BACKEND, ...process.argv.slice(2));
      process.exitCode = 7;`,
  });
  const ending = await flashover(["run", "job.cjs", "in.txt", "--backend", "lambda", "--", "--ui"], { cwd });
  expect(ending).toEqual({ code: 7, stdout: "function true lambda in.txt --ui\n", stderr: "" });
});

test("a project's own copy of flashover is the one that its program gets", async () => {
  const cwd = folderWith({
    "node_modules/flashover/index.js": "exports.copy = 'own';",
    "job.mjs": "import { copy } from 'flashover'; console.log(copy);",
  });
  expect((await flashover(["run", "job.mjs"], { cwd })).stdout).toBe("own\n");
});

test("with --ui, a failed job can be looked at after its program has crashed, until Ctrl-C", async () => {
  const cwd = folderWith({
    "job.mjs": `
      import { Context } from "flashover";
      const sc = new Context({ parallelism: 1 });
      console.log(await sc.uiUrl);
      await sc.range(1).map(() => null.field).count();`,
  });
  const { child, says, ended } = startFlashover(["run", "job.mjs", "--port", "0"], {
    cwd,
    env: { TMPDIR: cwd },
  });
  const [, url] = await says(/stays at (\S+)/);
  const { view } = await (await fetch(`${url}api/jobs`)).json();
  expect(view.jobs.rows).toMatchObject([{ name: "count", callSite: "job.mjs:5", status: "failed" }]);
  child.kill("SIGINT");
  const { stderr, ...ending } = await ended;
  expect(ending).toEqual({ code: 1, stdout: `${url}\n` });
  expect(stderr).toMatch(/^The web UI is at \S+\nTypeError: .*\n +at .*job\.mjs:5:\d+\n\n +stage /);
  expect(stderr.match(/TypeError/g)).toHaveLength(1);
  expect(readdirSync(cwd)).toEqual(["job.mjs"]);
});

test("an interrupted program exits with 130", async () => {
  const cwd = folderWith({ "job.mjs": "console.error('started'); setInterval(() => {}, 1000);" });
  const { child, says, ended } = startFlashover(["run", "job.mjs", "--port", "0"], { cwd });
  await says(/started/);
  child.kill("SIGINT");
  expect((await ended).code).toBe(130);
});

test("a context's own UI does not keep a finished script alive, even with a connection open", async () => {
  const cwd = folderWith({
    "job.mjs": `
      import { connect } from "node:net";
      import { Context } from "flashover";
      const url = new URL(await new Context({ ui: { port: 0 } }).uiUrl);
      connect(url.port, url.hostname).unref();
      console.log((await fetch(url)).status);`,
  });
  expect(await flashover(["run", "job.mjs"], { cwd })).toMatchObject({ code: 0, stdout: "200\n" });
});
