import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

function findRoot(): string {
  // This module runs from driver/, dist/ or dist/chunks/.
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "package.json")) && folder !== dirname(folder)) folder = dirname(folder);
  return folder;
}

const root = findRoot();

/** The absolute path of one of this package's own files, such as `dist/worker.js`. */
export const packageFile = (path: string) => join(root, path);
