import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { writeFully } from "../../core/store/write-fully.ts";
import type { TaskMetrics } from "../../core/task.ts";

export interface Extent {
  readonly start: number;
  readonly size: number;
}

/** A temporary file. It has no name once open, so not even a killed worker leaves it behind. */
export class SpillFile {
  readonly #metrics: TaskMetrics;
  #file: number | undefined;
  #size = 0;

  constructor(folder: string, metrics: TaskMetrics) {
    const path = join(folder, `spill-${randomUUID()}`);
    mkdirSync(folder, { recursive: true });
    this.#file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    this.#metrics = metrics;
  }

  append(bytes: Uint8Array): Extent {
    writeFully(this.#file!, bytes, "records that do not fit in memory");
    this.#metrics.spilledBytes += bytes.length;
    this.#size += bytes.length;
    return { start: this.#size - bytes.length, size: bytes.length };
  }

  read({ start, size }: Extent): Buffer {
    const bytes = Buffer.allocUnsafe(size);
    if (readSync(this.#file!, bytes, 0, size, start) < size) throw new Error("A spill file was cut short");
    return bytes;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}
