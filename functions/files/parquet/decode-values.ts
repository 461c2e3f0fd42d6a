// What each Parquet type becomes in JavaScript. hyparquet's own choices round decimals and timestamps.
import type { DecodedArray, SchemaElement, TimeUnit } from "hyparquet";
import { DEFAULT_PARSERS, parseFloat16 } from "hyparquet/src/convert.js";
import { asBuffer } from "../../../core/codec/bytes.ts";
import { formatDate, formatDecimal, formatTime, formatTimestamp } from "./exact-text.ts";

/** Turns values as they are stored into those that users get. */
export type Decode = (stored: DecodedArray) => unknown[];

const FRACTION_DIGITS: Record<TimeUnit, number> = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const JULIAN_DAY_OF_1970 = 2_440_588n;
const NANOS_PER_DAY = 86_400_000_000_000n;

function each<Stored>(decode: (stored: Stored) => unknown): Decode {
  return (stored) => {
    const values = new Array<unknown>(stored.length);
    for (let i = 0; i < stored.length; i++) values[i] = decode(stored[i]);
    return values;
  };
}

export function decoderFor(element: SchemaElement): Decode {
  // Newer files have a logical type. Older ones have only a converted type, which says the same in other words.
  const { type, logical_type: logical, converted_type: converted } = element;
  const unit =
    logical && "unit" in logical ? logical.unit : converted?.endsWith("MILLIS") ? "MILLIS" : "MICROS";

  switch (logical?.type ?? converted) {
    case "STRING":
    case "UTF8":
    case "ENUM":
    case "JSON":
      return decodeStrings;
    case "DECIMAL": {
      const scale = logical?.type === "DECIMAL" ? logical.scale : (element.scale ?? 0);
      return each((stored: number | bigint | Uint8Array) =>
        formatDecimal(typeof stored === "object" ? signedBigEndian(stored) : stored, scale),
      );
    }
    case "DATE":
      return each(formatDate);
    case "TIME":
    case "TIME_MILLIS":
    case "TIME_MICROS":
      return each((ticks: number | bigint) => formatTime(Number(ticks), FRACTION_DIGITS[unit]));
    case "TIMESTAMP":
    case "TIMESTAMP_MILLIS":
    case "TIMESTAMP_MICROS":
      return each((ticks: bigint) =>
        unit === "MILLIS" ? dateAt(ticks) : formatTimestamp(ticks, FRACTION_DIGITS[unit]),
      );
    case "UUID":
      return each(DEFAULT_PARSERS.uuidFromBytes);
    case "FLOAT16":
      return each(parseFloat16);
    case "INTERVAL":
      return each(intervalOf);
  }
  if (logical?.type === "INTEGER" ? !logical.isSigned : converted?.startsWith("UINT")) {
    return type === "INT64"
      ? each((bits: bigint) => BigInt.asUintN(64, bits))
      : each((bits: number) => bits >>> 0);
  }
  if (type === "INT96") return each(int96Timestamp);
  // A copy, since a view would keep its whole page alive.
  if (type?.endsWith("BYTE_ARRAY")) return each((bytes: Uint8Array) => Buffer.from(bytes));
  return each((value) => value);
}

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/** Decoding is slow to start, so the values are first read together as Latin-1, which is right for ASCII. */
function decodeStrings(stored: DecodedArray): string[] {
  const values = stored as Uint8Array[];
  const first = values[0];
  const last = values.at(-1);
  if (!first || !last) return [];
  const { buffer, byteOffset: start } = first;
  const end = last.byteOffset + last.length;
  // One encoding, which shares prefixes, spreads its values over several buffers.
  if (values.some((bytes) => bytes.buffer !== buffer)) return values.map((bytes) => utf8.decode(bytes));

  const latin1 = Buffer.from(buffer, start, end - start).toString("latin1");
  return values.map((bytes) => {
    const offset = bytes.byteOffset - start;
    return isAscii(bytes) ? latin1.slice(offset, offset + bytes.length) : utf8.decode(bytes);
  });
}

/** For short values this is quicker than a call to Node's. */
function isAscii(bytes: Uint8Array): boolean {
  let bits = 0;
  for (let i = 0; i < bytes.length; i++) bits |= bytes[i]!;
  return bits < 0x80;
}

function signedBigEndian(bytes: Uint8Array): bigint {
  return BigInt.asIntN(8 * bytes.length, BigInt(`0x0${asBuffer(bytes).toString("hex")}`));
}

function dateAt(milliseconds: bigint): Date {
  const date = new Date(Number(milliseconds));
  if (Number.isNaN(date.getTime())) throw new RangeError("a timestamp lies beyond what a Date holds");
  return date;
}

/** The upper 32 bits are a Julian day, and the lower 64 the nanoseconds within it. */
function int96Timestamp(bits: bigint): string {
  return formatTimestamp(((bits >> 64n) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + BigInt.asUintN(64, bits), 9);
}

function intervalOf(stored: Uint8Array) {
  const bytes = asBuffer(stored);
  return { months: bytes.readUInt32LE(0), days: bytes.readUInt32LE(4), milliseconds: bytes.readUInt32LE(8) };
}
