import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import type { ObjectStore } from "../../core/store/object-store.ts";

const requireFromDisk = createRequire(import.meta.url);

/** The npm modules that closures use: from the driver's own files where the worker shares its disk, else from a bundle. */
export class Modules {
  #bundled: Record<string, () => unknown> | undefined;

  /** Two bundles would each have a copy of a package's state, so one that falls short cannot be added to. */
  canProvide(files: readonly string[]): boolean {
    const bundled = this.#bundled;
    return bundled === undefined || files.every((file) => file in bundled);
  }

  async loadBundle(path: string, store: ObjectStore): Promise<void> {
    if (this.#bundled) return;
    const module = { exports: {} as Record<string, () => unknown> };
    const run = compileFunction(String(await store.get(path)), ["module", "exports", "require"], {
      filename: "npm-modules.cjs",
    });
    run(module, module.exports, requireFromDisk);
    this.#bundled = module.exports;
  }

  require(file: string): unknown {
    const load = this.#bundled?.[file];
    return load ? load() : requireFromDisk(file);
  }
}
