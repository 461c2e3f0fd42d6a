import { PermanentError } from "../../core/errors.ts";
import { OPEN_MARKER, partName } from "../../core/files/layout.ts";
import type { FileOutput, OutputFormat, WriteResult } from "../../core/files/specs.ts";
import type { ObjectWriter } from "../../core/store/object-store.ts";
import type { PartitionWriter, TaskScope } from "../task-scope.ts";
import { CsvWriter } from "./csv/csv-writer.ts";
import type { FormatWriter } from "./format-writer.ts";
import { toJson } from "./json/to-json.ts";
import { ObjectEncoder } from "./objects/write-objects.ts";
import { loadGzip, PartFile } from "./part-file.ts";
import { routerFor } from "./partition-folders.ts";
import { LineEncoder } from "./text/line-encoder.ts";
import { toText } from "./text/to-text.ts";

const DISCARD: ObjectWriter = { write() {}, async ready() {}, async close() {}, async abort() {} };

/** Writes one attempt at a partition under names of its own. The driver commits the files that the result lists. */
export async function openFileWriter(
  output: FileOutput,
  partition: number,
  scope: TaskScope,
): Promise<PartitionWriter<WriteResult>> {
  const { staging, extension, partitionBy } = output;
  const { store } = scope;
  const format = await loadWriter(output.format, scope);
  const compress = output.gzip ? await loadGzip() : undefined;
  const files: { path: string; name: string; part: PartFile }[] = [];

  const create = (folder: string) => {
    const path = `${staging}/${scope.task.id}-${partition}-${files.length}`;
    const part = new PartFile(staging ? store.create(path) : DISCARD, format, compress, scope);
    files.push({ path, name: folder + partName(partition) + extension, part });
    return part;
  };
  /** A losing attempt can outlive its save, and then nobody else will remove what it wrote. */
  const outlivedSave = async () => {
    if (!staging || (await store.stat(`${staging}/${OPEN_MARKER}`))) return false;
    await store.deleteFolder(staging);
    return true;
  };

  const writer = partitionBy ? writeFolders(routerFor(partitionBy, scope), create) : writeOneFile(create(""));
  return {
    add: writer.add,
    ready: writer.ready,
    async close() {
      await writer.close();
      if (await outlivedSave())
        throw new PermanentError("The save has ended, or another job has taken over its path");
      const written = files.map(({ path, name, part }) => ({ path, name, size: part.size }));
      return { files: written, findings: format.findings?.() };
    },
    async abort() {
      await Promise.all(files.map(({ part }) => part.abort()));
      await outlivedSave().catch(() => {});
    },
  };
}

function writeOneFile(part: PartFile) {
  const { encoder } = part;
  return {
    add: (record: unknown) => encoder.add(record),
    ready: () => part.ready(),
    close: () => part.close(),
  };
}

function writeFolders(route: ReturnType<typeof routerFor>, create: (folder: string) => PartFile) {
  const open = new Map<string, PartFile>();
  return {
    add(record: unknown) {
      const [folder, row] = route(record);
      if (!open.has(folder)) open.set(folder, create(folder));
      open.get(folder)!.encoder.add(row);
    },
    ready: async () => void (await Promise.all([...open.values()].map((part) => part.ready()))),
    close: async () => void (await Promise.all([...open.values()].map((part) => part.close()))),
  };
}

async function loadWriter(format: OutputFormat, scope: TaskScope): Promise<FormatWriter> {
  switch (format.kind) {
    case "text":
      return { open: (sink) => new LineEncoder(sink, toText) };
    case "json":
      return { open: (sink) => new LineEncoder(sink, toJson) };
    case "csv":
      return new CsvWriter(format);
    case "parquet":
      return (await import("./parquet/write-parquet.ts")).parquetWriter(format);
    case "object":
      return { open: (sink) => new ObjectEncoder(sink, scope.classes) };
  }
}
