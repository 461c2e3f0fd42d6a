import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bundleModules } from "../../../../driver/backends/lambda/module-bundle.ts";

const require = createRequire(import.meta.url);
const project = mkdtempSync(join(tmpdir(), "flashover-bundle-"));
afterAll(() => rmSync(project, { recursive: true }));

/** Installs a package, and returns its first file. */
function install(name, files) {
  const paths = Object.entries(files).map(([file, text]) => {
    const path = join(project, "node_modules", name, file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
    return path;
  });
  return paths[0];
}

async function bundleAndLoad(file) {
  const module = { exports: {} };
  const builtInsOnly = (name) => (isBuiltin(name) ? require(name) : expect.unreachable(`required ${name}`));
  new Function("module", "exports", "require", await bundleModules([file]))(
    module,
    module.exports,
    builtInsOnly,
  );
  return module.exports[file]();
}

test("a CommonJS package runs from the bundle alone", async () => {
  const lodash = await bundleAndLoad(require.resolve("lodash"));
  expect(lodash.chunk([1, 2, 3], 2)).toEqual([[1, 2], [3]]);
});

test("an ES module keeps its exports, its dependencies, its class names and createRequire", async () => {
  install("double", { "index.js": "module.exports = (n) => 2 * n;" });
  const file = install("shapes", {
    "index.mjs": `import double from "double";
      import { createRequire } from "node:module";
      export const { sep } = createRequire(import.meta.url)("node:path").posix;
      export class Square {}
      export default (n) => double(n) + 1;`,
  });
  const shapes = await bundleAndLoad(file);
  expect([shapes.default(4), shapes.sep, shapes.Square.name]).toEqual([9, "/", "Square"]);
});

test("a package falls back from an addon that it can do without", async () => {
  const file = install("quick-hash", {
    "index.js": `try { module.exports = require("./hash.node") } catch { module.exports = require("./slow.node") }`,
    "hash.node": "machine code",
    "slow.node.js": `module.exports = "plain";`,
  });
  expect(await bundleAndLoad(file)).toBe("plain");
});

test.each([
  ["requires an addon", `require("./build/db.node")`, /native addon/],
  ["finds its addon through a helper", `require("node-gyp-build")(__dirname)`, /native addon/],
  ["computes its addon's name", `require(["@acme/db", process.arch, "db.node"].join("-"))`, /native addon/],
  ["reads a file of its own", `require("fs").readFileSync(__dirname + "/words.txt")`, /words\.txt/],
  ["lacks a dependency", `require("left-behind")`, /left-behind/],
])("a package that %s is refused by name", async (_, source, problem) => {
  const file = install("@acme/db", { "index.js": source, "build/db.node": "machine code", "words.txt": "" });
  const error = await bundleModules([file]).catch((thrown) => thrown);

  expect(error.message).toMatch(/^Cannot run @acme\/db on Lambda/);
  expect(error.message).toMatch(problem);
});

test("an addon deep in the dependencies is named along with the package that needs it", async () => {
  install("pixels", { "index.js": `require("./pixels.node")`, "pixels.node": "machine code" });
  const file = install("thumbnails", { "index.js": `require("pixels")` });

  await expect(bundleModules([file])).rejects.toThrow(
    /Cannot run thumbnails on Lambda \(pixels needs a native addon/,
  );
});
