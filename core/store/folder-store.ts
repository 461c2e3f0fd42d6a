import { randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import {
  type Listing,
  ObjectChangedError,
  type ObjectInfo,
  ObjectMissingError,
  type ObjectStore,
  type ObjectWriter,
  type ReadOptions,
} from "./object-store.ts";
import { writeFully } from "./write-fully.ts";

const CHUNK_BYTES = 1 << 20;

const codeOf = (error: unknown) => (error as NodeJS.ErrnoException).code;
const isAbsence = (error: unknown) => codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";
const infoOf = (path: string, { size, mtimeMs }: fs.Stats): ObjectInfo => ({
  path,
  size,
  version: `${size}-${mtimeMs}`,
});

function unlessAbsent<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (isAbsence(error)) return undefined;
    throw error;
  }
}

function present<T>(path: string, action: () => T): T {
  const result = unlessAbsent(action);
  if (result === undefined) throw new ObjectMissingError(path);
  return result;
}

/** Objects as files. The calls are synchronous: workers fill every core, so the thread pool would only add hand-offs. */
export class FolderStore implements ObjectStore {
  async stat(path: string): Promise<ObjectInfo | undefined> {
    const stats = unlessAbsent(() => fs.statSync(path));
    return stats?.isFile() ? infoOf(path, stats) : undefined;
  }

  async list(folder: string, { recursive }: { readonly recursive: boolean }): Promise<Listing> {
    const listing: Listing = { objects: [], folders: [] };
    // `ancestors` stops a symbolic link from leading round in a circle.
    const visit = (current: string, ancestors: readonly string[]) => {
      const real = unlessAbsent(() => fs.realpathSync.native(current));
      if (real === undefined || ancestors.includes(real)) return;
      for (const name of unlessAbsent(() => fs.readdirSync(current)) ?? []) {
        const path = join(current, name);
        const stats = unlessAbsent(() => fs.statSync(path));
        if (stats?.isFile()) listing.objects.push(infoOf(path, stats));
        else if (!stats?.isDirectory()) continue;
        else if (recursive) visit(path, [...ancestors, real]);
        else listing.folders.push(path);
      }
    };
    visit(folder, []);
    listing.objects.sort((a, b) => (a.path < b.path ? -1 : 1));
    listing.folders.sort();
    return listing;
  }

  async *read(path: string, { start, end, version }: ReadOptions): AsyncIterable<Buffer> {
    if (start >= end) return;
    const file = present(path, () => fs.openSync(path, "r"));
    try {
      for (let position = start; position < end;) {
        const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - position));
        const size = fs.readSync(file, chunk, 0, chunk.length, position);
        // Checked after each read, since a file can be rewritten in place.
        if (version !== undefined && infoOf(path, fs.fstatSync(file)).version !== version) {
          throw new ObjectChangedError(path);
        }
        if (size === 0) throw new ObjectMissingError(path);
        position += size;
        yield chunk.subarray(0, size);
      }
    } finally {
      fs.closeSync(file);
    }
  }

  async get(path: string): Promise<Buffer> {
    return present(path, () => fs.readFileSync(path));
  }

  async put(path: string, bytes: Uint8Array, { ifAbsent = false } = {}): Promise<boolean> {
    const draft = join(dirname(path), `.${basename(path)}.${randomUUID()}`);
    const writer = this.create(draft);
    try {
      writer.write(bytes);
      await writer.close();
      if (ifAbsent) fs.copyFileSync(draft, path, fs.constants.COPYFILE_EXCL);
      else fs.renameSync(draft, path);
      return true;
    } catch (error) {
      if (ifAbsent && codeOf(error) === "EEXIST") return false;
      throw error;
    } finally {
      await writer.abort();
    }
  }

  create(path: string): ObjectWriter {
    fs.mkdirSync(dirname(path), { recursive: true });
    let file: number | undefined = fs.openSync(path, "w");
    const close = async () => {
      const open = file;
      file = undefined;
      if (open !== undefined) fs.closeSync(open);
    };
    return {
      write: (bytes) => writeFully(file!, bytes, path),
      ready: async () => {},
      close,
      abort: () =>
        close()
          .then(() => fs.rmSync(path, { force: true }))
          .catch(() => {}),
    };
  }

  async move(from: Pick<ObjectInfo, "path">, to: string): Promise<void> {
    fs.mkdirSync(dirname(to), { recursive: true });
    present(from.path, () => fs.statSync(from.path));
    fs.renameSync(from.path, to);
  }

  async delete(paths: readonly string[]): Promise<void> {
    for (const path of paths) unlessAbsent(() => fs.unlinkSync(path));
  }

  deleteFolder(folder: string): Promise<void> {
    return rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
