import { once } from "node:events";
import { basename, dirname } from "node:path";
import { Worker } from "node:worker_threads";
import { type BuildFailure, build, type Plugin } from "esbuild";
import { PermanentError } from "../../../core/errors.ts";
import { waitAtMost } from "../../../core/wait-at-most.ts";

/** Native addons, and the packages through which others find theirs. */
const ADDON = /\.node$|^(bindings|node-gyp-build(-optional-packages)?|(@mapbox\/)?node-pre-gyp)$/;
const TRIAL_MS = 10_000;

/**
 * Makes one CommonJS file that exports `{ [module]: () => exports }` and needs nothing but Node.
 * A module that cannot work that way is refused here, before any invocation is paid for.
 */
export async function bundleModules(modules: readonly string[]): Promise<string> {
  const entries = modules
    .map((file) => JSON.stringify(file))
    .map((file) => `${file}: () => require(${file})`);
  let code: string;
  try {
    const { outputFiles } = await build({
      stdin: {
        contents: `module.exports = {${entries.join(",")}};`,
        resolveDir: dirname(modules[0]!),
        sourcefile: "npm modules",
      },
      bundle: true,
      platform: "node",
      format: "cjs",
      target: "node20",
      // Node's own choices among a package's builds, so that tasks run what the driver runs.
      conditions: ["module-sync"],
      mainFields: ["main"],
      define: { "import.meta.url": '"file:///bundle/index.js"' },
      banner: { js: 'var __dirname = "/bundle", __filename = "/bundle/index.js";' },
      // Shortening names would change those of classes and functions.
      minifyWhitespace: true,
      lineLimit: 200,
      legalComments: "none",
      plugins: [withoutAddons],
      write: false,
      logLevel: "silent",
    });
    code = outputFiles[0]!.text;
  } catch (cause) {
    const [first] = (cause as Partial<BuildFailure>).errors ?? [];
    if (!first) throw cause;
    throw refusal(first.location?.file ?? modules[0]!, first.text, cause);
  }
  await tryLoading(code);
  return code;
}

/** An addon is built for this machine, so it becomes an error. Packages that can do without it catch that. */
const withoutAddons: Plugin = {
  name: "without-addons",
  setup(bundler) {
    bundler.onResolve({ filter: ADDON }, async ({ path, importer, resolveDir, kind, pluginData }) => {
      if (pluginData) return undefined;
      // "./util.node" may well be util.node.js.
      const resolved = await bundler.resolve(path, { importer, resolveDir, kind, pluginData: true });
      if (path.endsWith(".node") && resolved.path.endsWith("js")) return undefined;
      return { namespace: "addon", path: packageOf(importer) };
    });
    bundler.onLoad({ namespace: "addon", filter: /./ }, ({ path }) => ({
      contents: `throw new Error(${JSON.stringify(`${path} needs a native addon, which cannot be sent to Lambda`)});`,
    }));
  },
};

/** Loads the bundle as a worker would, which finds out the packages that look for files of their own. */
async function tryLoading(code: string): Promise<void> {
  const trial = `
    const { parentPort, workerData } = require("node:worker_threads");
    const requireBuiltIn = (name) => {
      if (require("node:module").isBuiltin(name)) return require(name);
      const what = name.endsWith(".node") ? "the native addon" : "the file";
      throw Object.assign(new Error("it loads " + what + " " + name + " at run time"), { code: "MODULE_NOT_FOUND" });
    };
    const bundle = { exports: {} };
    new Function("module", "exports", "require", workerData)(bundle, bundle.exports, requireBuiltIn);
    for (const [file, load] of Object.entries(bundle.exports)) {
      try { load(); } catch (error) { parentPort.postMessage({ file, problem: String(error?.message ?? error) }); }
    }
    parentPort.postMessage(undefined);`;
  const worker = new Worker(trial, {
    eval: true,
    workerData: code,
    execArgv: [],
    stdout: true,
    stderr: true,
  });
  try {
    const [failure]: { file: string; problem: string }[] =
      (await waitAtMost(TRIAL_MS, once(worker, "message"))) ?? [];
    if (failure) throw refusal(failure.file, failure.problem);
  } finally {
    await worker.on("error", () => {}).terminate();
  }
}

function refusal(file: string, problem: string, cause?: unknown): PermanentError {
  return new PermanentError(
    `Cannot run ${packageOf(file)} on Lambda (${problem.split("\n")[0]}): ` +
      "use a package written in plain JavaScript, or the local backend.",
    { cause },
  );
}

const packageOf = (file: string) =>
  /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file.replaceAll("\\", "/"))?.[1] ?? basename(file);
