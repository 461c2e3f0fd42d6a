// Bundles each entry point into dist/. One file starts several times faster than a tree of modules.
import { existsSync, rmSync } from "node:fs";
import { build } from "esbuild";

const present = (entries) => Object.fromEntries(Object.entries(entries).filter(([, file]) => existsSync(file)));
const forNode = { bundle: true, platform: "node", format: "esm", target: "node20.19", logLevel: "warning" };

rmSync("dist/chunks", { recursive: true, force: true });

await build({
  ...forNode,
  entryPoints: present({
    index: "driver/index.ts",
    cli: "driver/cli/main.ts",
    worker: "functions/local-worker.ts",
    "cdk/index": "cdk/index.ts",
    "cdk/app": "cdk/app.ts",
  }),
  packages: "external",
  splitting: true,
  chunkNames: "chunks/[name]-[hash]",
  outdir: "dist",
});
