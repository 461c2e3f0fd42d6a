import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { run, succeeds } from "./commands.ts";
import { CACHE_FOLDER } from "./settings.ts";

const NODE_VERSION = "24.24.0";
const REQUIREMENTS = fileURLToPath(new URL("requirements.txt", import.meta.url));

/** Ways to make a Python 3.13 environment with pip in a folder. LocalStack's S3 fails on older versions. */
const PYTHON_SOURCES = [
  { command: "python3.13", args: ["-m", "venv"] },
  {
    command: "micromamba",
    args: ["create", "-y", "--override-channels", "-c", "conda-forge", "python=3.13", "pip", "-p"],
  },
  { command: "uv", args: ["venv", "--seed", "--python", "3.13"] },
];

/** Returns a Python that has LocalStack, installing both on first use. */
export function installedPython(): string {
  const lock = createHash("sha256").update(readFileSync(REQUIREMENTS)).digest("hex").slice(0, 12);
  const folder = installOnce(`python-${lock}`, "LocalStack", (target) => {
    createPythonEnvironment(target);
    run(join(target, "bin/python"), [
      "-m",
      "pip",
      "install",
      "--no-deps",
      "--no-compile",
      "-r",
      REQUIREMENTS,
    ]);
  });
  return join(folder, "bin/python");
}

/** Returns the Node that Lambda runs, installing it on first use. */
export function installedNode(): string {
  const folder = installOnce(`node-${NODE_VERSION}`, `Node ${NODE_VERSION}`, (target) => {
    mkdirSync(target);
    // The package's install script is what fetches the binary for this platform.
    const manifest = { dependencies: { node: NODE_VERSION }, allowScripts: { node: true } };
    writeFileSync(join(target, "package.json"), JSON.stringify(manifest));
    run("npm", ["install", "--no-audit", "--no-fund", "--ignore-scripts=false"], { cwd: target });
  });
  return join(folder, "node_modules/node/bin/node");
}

function createPythonEnvironment(folder: string): void {
  for (const { command, args } of PYTHON_SOURCES) {
    if (succeeds(command, [...args, folder])) return;
    rmSync(folder, { recursive: true, force: true });
  }
  throw new Error(
    "LocalStack needs Docker or Python 3.13. Start Docker, or put python3.13 (with venv), micromamba or uv on PATH.",
  );
}

function installOnce(name: string, title: string, install: (folder: string) => void): string {
  const folder = join(CACHE_FOLDER, name);
  const marker = join(folder, ".complete");
  if (!existsSync(marker)) {
    console.error(`Installing ${title} into ${folder}`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(CACHE_FOLDER, { recursive: true });
    install(folder);
    writeFileSync(marker, "");
  }
  return folder;
}
