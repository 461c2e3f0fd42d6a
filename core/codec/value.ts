import { collectBytes } from "./bytes.ts";
import { type ClassRegistry, NO_CLASSES } from "./classes.ts";
import { ColumnReader } from "./column-reader.ts";
import { ColumnWriter } from "./column-writer.ts";

/** Encodes anything that a record may be. An object referred to twice may come back as two equal ones. */
export function encodeValue(value: unknown, classes: ClassRegistry = NO_CLASSES): Buffer {
  return collectBytes((out) => new ColumnWriter(out, classes).write([value]));
}

export function decodeValue(bytes: Uint8Array, classes: ClassRegistry = NO_CLASSES): unknown {
  return new ColumnReader(bytes, classes).read(1)[0];
}
