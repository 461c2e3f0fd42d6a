import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { transformSync } from "esbuild";
import { describe, expect, test } from "vitest";
import { suiteFolder } from "../support/temp-folder.ts";

const root = join(import.meta.dirname, "../..");
const fixture = (name) => readFileSync(join(root, "test/fixtures/closures/program", `${name}.ts`), "utf8");
const workspace = suiteFolder();

/** A user's project, with flashover linked into it or copied as an install would. */
function project({ type = "module", copied = false } = {}) {
  const folder = mkdtempSync(join(workspace, "project-"));
  const installed = join(folder, "node_modules/flashover");
  mkdirSync(join(folder, "node_modules"));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ type }));
  for (const name of ["lodash", "date-fns", "tsx"])
    symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name));
  if (copied) {
    for (const name of ["dist", "package.json"])
      cpSync(join(root, name), join(installed, name), { recursive: true });
    symlinkSync(join(root, "node_modules"), join(installed, "node_modules"));
  } else symlinkSync(root, installed);

  return {
    folder,
    write(extension, compile = (text, _name) => text) {
      for (const name of ["main", "shapes"]) {
        writeFileSync(
          join(folder, name + extension),
          compile(fixture(name).replace("shapes.ts", `shapes${extension}`), name),
        );
      }
    },
    node: async (...args) => (await promisify(execFile)(process.execPath, args, { cwd: folder })).stdout,
  };
}

function expectResults(output, file) {
  const lines = fixture("main").split("\n");
  const line = lines.findIndex((text) => text.includes("row.missing"));
  expect(JSON.parse(output)).toEqual({
    innerArrow: [6, 15],
    async: [6, 15],
    builtin: ["b.txt"],
    captured: [true, false],
    packages: [["aB", 86_400_000]],
    engine: [0],
    ownOperators: 6,
    liveExport: [2],
    privateThis: [12],
    records: [[true, "red 3 cm"]],
    failure: `${file}:${line + 1}:${lines[line].indexOf("length") + 1}`,
  });
}

describe("one program gives the same answers and the same place for its error", () => {
  test.each([false, true])("as an ES module (flashover copied: %s)", async (copied) => {
    const { write, node } = project({ copied });
    write(".mjs");
    expectResults(await node("main.mjs"), "main.mjs");
  });

  test.each([false, true])("as CommonJS with a source map (minified: %s)", async (minify) => {
    const { write, node } = project();
    write(
      ".cjs",
      (text, name) =>
        transformSync(text, { format: "cjs", minify, sourcemap: "inline", sourcefile: `${name}.ts` }).code,
    );
    expectResults(await node("main.cjs"), "main.ts");
  });

  test.each(["module", "commonjs"])("under tsx in a %s package", async (type) => {
    const { write, node } = project({ type });
    write(".ts");
    expectResults(await node("--import", "tsx", "main.ts"), "main.ts");
  });

  test.runIf(process.features.typescript)("with Node's type stripping", async () => {
    const { write, node } = project();
    write(".ts");
    expectResults(await node("main.ts"), "main.ts");
  });

  test.each([
    ["es2015", "commonjs"],
    ["es2016", "module"],
  ])("compiled by tsc to %s in a %s package", async (target, type) => {
    const { folder, write, node } = project({ type });
    write(".ts");
    const compilerOptions = {
      target,
      module: "nodenext",
      noCheck: true,
      sourceMap: true,
      rewriteRelativeImportExtensions: true,
      outDir: "out",
    };
    writeFileSync(join(folder, "tsconfig.json"), JSON.stringify({ compilerOptions, files: ["main.ts"] }));
    await node(join(root, "node_modules/typescript/bin/tsc"));
    expectResults(await node("out/main.js"), "main.ts");
  });
});

describe("code with no file", () => {
  test("node -e ships its variables, its globals and the modules that it is given", async () => {
    const program = `
      const { Context } = require("flashover");
      let a = 1; var b = 2; c = 3;
      function sum(n) { total = n + a + b + c; return total }
      var total;
      new Context({ parallelism: 1 }).parallelize([4], 1)
        .map((n) => [sum(n), total, path.extname("a.txt"), require("lodash").sum([1, 2]), typeof crypto.randomUUID()])
        .collect().then((rows) => console.log(JSON.stringify(rows)))`;
    expect(JSON.parse(await project().node("-e", program))).toEqual([[10, 10, ".txt", 3, "string"]]);
  });

  test.each([
    ["Node's own", ["--interactive"]],
    ["one with a context of its own", ["-e", "require('node:repl').start()"]],
  ])("a REPL ships what earlier lines defined: %s", async (_, args) => {
    const repl = spawn(process.execPath, args, {
      cwd: project().folder,
      env: { ...process.env, NODE_REPL_HISTORY: "" },
    });
    let output = "";
    for (const stream of [repl.stdout, repl.stderr]) stream.on("data", (chunk) => (output += chunk));
    const lines = [
      `const { Context } = require("flashover"), sc = new Context({ parallelism: 1 })`,
      `let a = 1; const b = new Map([["b", [2]]]); var c = { n: 3 }; d = 4`,
      `const e = await Promise.resolve(5)`,
      `function sum(n) { return n + a + b.get("b")[0] + c.n + d + e }`,
      `class Tag { #n; constructor(n) { this.#n = n } get n() { return this.#n } }`,
      `const tags = await sc.parallelize([10], 1).map((n) => new Tag(sum(n) + path.sep)).collect()`,
      `console.log("answer", tags[0] instanceof Tag, tags[0].n); await sc.stop()`,
    ];
    for (const [i, line] of lines.entries()) {
      repl.stdin.write(`${line}; console.log("done", ${i})\n`);
      await expect.poll(() => output, { timeout: 30_000 }).toMatch(new RegExp(`done ${i}|Uncaught`));
    }
    repl.stdin.end();
    await once(repl, "exit");
    expect(output).toContain("answer true 25/");
  });
});
