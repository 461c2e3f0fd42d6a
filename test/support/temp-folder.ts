import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, onTestFinished } from "vitest";

type Files = Record<string, string | Uint8Array>;

function create(parent: string, files: Files): string {
  const folder = realpathSync(mkdtempSync(join(parent, "test-")));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** A folder that holds these files and lasts for one test. "flashover" is not installed there. */
export function folderWith(files: Files = {}): string {
  const folder = create(tmpdir(), files);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** An empty folder that lasts for a whole test file. */
export function suiteFolder(): string {
  const folder = create(tmpdir(), {});
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Like `folderWith`, but for folders that last for a whole test file. */
export function tempFolders(): (files?: Files) => string {
  const root = suiteFolder();
  return (files = {}) => create(root, files);
}
