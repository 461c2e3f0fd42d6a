import type { ClassRegistry } from "../../core/codec/classes.ts";
import type { TaskMetrics } from "../../core/task.ts";
import { detach } from "./detach.ts";
import { SpillFile } from "./spill-file.ts";

/** The memory and disk in which a task's operators hold records. */
export class Workspace {
  readonly classes: ClassRegistry;
  /** What each operator may keep in memory. */
  readonly limit: number;
  readonly #folder: string;
  readonly #metrics: TaskMetrics;
  readonly #files: SpillFile[] = [];

  constructor(classes: ClassRegistry, limit: number, folder: string, metrics: TaskMetrics) {
    this.classes = classes;
    this.limit = limit;
    this.#folder = folder;
    this.#metrics = metrics;
  }

  /**
   * Readies a value to be held. A string cut from a line keeps that line's whole block of input alive. That is
   * harmless while all the input so far would fit in memory, and from then on such strings are copied.
   */
  hold<T>(value: T): T {
    return this.#metrics.inputBytes + this.#metrics.unpackedBytes > this.limit ? detach(value) : value;
  }

  openSpillFile(): SpillFile {
    const file = new SpillFile(this.#folder, this.#metrics);
    this.#files.push(file);
    return file;
  }

  close(): void {
    for (const file of this.#files.splice(0)) file.close();
  }
}
