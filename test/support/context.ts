import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Context, type ContextOptions } from "flashover";
import { afterAll } from "vitest";

/** A local context for one test file, with a folder for the tests' own files and a view of its scratch. */
export function localContext(options: ContextOptions = {}) {
  const folder = mkdtempSync(join(tmpdir(), "test-"));
  const scratch = join(folder, "scratch");
  const sc = new Context({ backend: "local", parallelism: 2, scratch, ...options });
  afterAll(async () => {
    await sc.stop();
    rmSync(folder, { recursive: true });
  });
  /** The files in scratch folders whose names start with `kind`, such as `shuffle`. */
  const stored = (kind: string) =>
    readdirSync(scratch, { recursive: true, encoding: "utf8" })
      .filter((path) => new RegExp(`/${kind}-[^/]+/.`).test(path))
      .map((path) => join(scratch, path));
  return { sc, folder, stored };
}
