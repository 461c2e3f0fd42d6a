import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import type { ObjectStore } from "../../core/store/object-store.ts";

const requireFromDisk = createRequire(import.meta.url);

/** The npm modules that closures use: from the driver's own files where the worker shares its disk, else from a bundle. */
export class Modules {
  readonly #bundles = new Set<string>();
  readonly #bundled = new Map<string, () => unknown>();

  async addBundle(path: string, store: ObjectStore): Promise<void> {
    if (this.#bundles.has(path)) return;
    const module = { exports: {} as Record<string, () => unknown> };
    const run = compileFunction(String(await store.get(path)), ["module", "exports", "require"], {
      filename: "npm-modules.cjs",
    });
    run(module, module.exports, requireFromDisk);
    // The first copy of a module stays, so that its classes keep their identity.
    for (const [file, load] of Object.entries(module.exports))
      if (!this.#bundled.has(file)) this.#bundled.set(file, load);
    this.#bundles.add(path);
  }

  require(file: string): unknown {
    const load = this.#bundled.get(file);
    return load ? load() : requireFromDisk(file);
  }
}
