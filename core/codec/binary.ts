import { asBuffer, type ByteReader, type ByteWriter } from "./bytes.ts";
import { readNumbers, writeNumbers } from "./numbers.ts";

export type Binary = ArrayBuffer | ArrayBufferView;

/** The position of each type is stored, so new ones go last. */
const TYPES: Record<string, (memory: ArrayBuffer) => Binary> = {
  Buffer: (memory) => Buffer.from(memory),
  ArrayBuffer: (memory) => memory,
  DataView: (memory) => new DataView(memory),
  Uint8Array: (memory) => new Uint8Array(memory),
  Uint8ClampedArray: (memory) => new Uint8ClampedArray(memory),
  Int8Array: (memory) => new Int8Array(memory),
  Uint16Array: (memory) => new Uint16Array(memory),
  Int16Array: (memory) => new Int16Array(memory),
  Uint32Array: (memory) => new Uint32Array(memory),
  Int32Array: (memory) => new Int32Array(memory),
  Float32Array: (memory) => new Float32Array(memory),
  Float64Array: (memory) => new Float64Array(memory),
  BigUint64Array: (memory) => new BigUint64Array(memory),
  BigInt64Array: (memory) => new BigInt64Array(memory),
};

export const BINARY_TYPES = Object.keys(TYPES);
const MAKERS = Object.values(TYPES);

export function writeBinaries(values: readonly Binary[], out: ByteWriter): void {
  writeNumbers(
    values.map((value) => BINARY_TYPES.indexOf(value.constructor.name)),
    out,
  );
  writeNumbers(
    values.map((value) => value.byteLength),
    out,
  );
  for (const value of values) out.raw(ArrayBuffer.isView(value) ? asBuffer(value) : new Uint8Array(value));
}

/** Each value gets memory of its own, so that changing it never changes a cached block. */
export function readBinaries(count: number, input: ByteReader): Binary[] {
  const types = readNumbers(count, input);
  return readNumbers(count, input).map((size, i) => {
    const at = input.take(size);
    return MAKERS[types[i]!]!(new Uint8Array(input.bytes.subarray(at, at + size)).buffer);
  });
}
