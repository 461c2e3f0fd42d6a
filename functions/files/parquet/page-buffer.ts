import type { ParquetType } from "hyparquet";
import { ByteWriter } from "hyparquet-writer";
import { writeRleBitPackedHybrid } from "hyparquet-writer/src/encoding.js";
import { type Stored, WIDE_DECIMAL_BYTES } from "./encode-values.ts";

const LENGTH_BYTES = 4;
/** UTF-8 needs at most this much for a UTF-16 code unit. */
const MAX_BYTES_PER_UNIT = 3;

const bitWidthOf = (max: number) => 32 - Math.clz32(max);

/** Bytes in the encodings of Parquet's pages. */
export class PageBuffer extends ByteWriter {
  #bytes = Buffer.from(this.buffer);
  #booleans = 0;

  /** Appends a value in the PLAIN encoding. */
  appendPlain(type: ParquetType, value: Stored): void {
    switch (type) {
      case "BYTE_ARRAY":
        if (typeof value === "string") return this.#appendString(value);
        this.appendUint32((value as Uint8Array).length);
        return this.appendBytes(value as Uint8Array);
      case "INT32":
        return this.appendInt32(value as number);
      case "INT64":
        return this.appendInt64(value as bigint);
      case "DOUBLE":
        return this.appendFloat64(value as number);
      case "FLOAT":
        return this.appendFloat32(value as number);
      case "BOOLEAN":
        return this.#appendBit(value as boolean);
      default:
        return this.#appendWideDecimal(value as bigint);
    }
  }

  /** Appends levels, after their length in bytes. Levels that can only be zero are left out. */
  appendLevels(levels: number[], max: number): void {
    if (max === 0) return;
    const start = this.index;
    this.appendUint32(0);
    const length = writeRleBitPackedHybrid(this, levels, bitWidthOf(max));
    this.view.setUint32(start, length, true);
  }

  appendDictionaryIndexes(indexes: number[], dictionarySize: number): void {
    const bitWidth = Math.max(1, bitWidthOf(dictionarySize - 1));
    this.appendUint8(bitWidth);
    writeRleBitPackedHybrid(this, indexes, bitWidth);
  }

  #appendString(text: string): void {
    this.ensure(LENGTH_BYTES + MAX_BYTES_PER_UNIT * text.length);
    if (this.#bytes.length !== this.buffer.byteLength) this.#bytes = Buffer.from(this.buffer);
    const length = this.#bytes.write(text, this.index + LENGTH_BYTES);
    this.appendUint32(length);
    this.index += length;
    this.offset += length;
  }

  #appendBit(set: boolean): void {
    const bit = this.#booleans++ % 8;
    if (bit === 0) this.appendUint8(0);
    if (set) this.view.setUint8(this.index - 1, this.view.getUint8(this.index - 1) | (1 << bit));
  }

  /** Big-endian, unlike the rest. */
  #appendWideDecimal(unscaled: bigint): void {
    const hex = BigInt.asUintN(8 * WIDE_DECIMAL_BYTES, unscaled).toString(16);
    this.appendBytes(Buffer.from(hex.padStart(2 * WIDE_DECIMAL_BYTES, "0"), "hex"));
  }
}
