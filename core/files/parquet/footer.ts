import { type FileMetaData, parquetMetadata } from "hyparquet";

/** Every Parquet file starts and ends with these bytes. */
export const MAGIC = "PAR1";

/** The footer's length and the magic. */
const TRAILER_BYTES = 8;
/** Holds most footers, so that one request is enough. */
const FIRST_READ_BYTES = 64 << 10;

export interface ParquetSource {
  read(start: number, end: number): Promise<Buffer>;
  /** The error for bytes that make no sense, as opposed to bytes that could not be fetched. */
  badFile(reason: string): Error;
}

/** Reads a file's schema and the places of its row groups. */
export async function readFooter(source: ParquetSource, size: number): Promise<FileMetaData> {
  let tail = await source.read(Math.max(0, size - FIRST_READ_BYTES), size);
  if (size < TRAILER_BYTES || tail.toString("latin1", tail.length - MAGIC.length) !== MAGIC) {
    throw source.badFile(
      "it does not end as a Parquet file does, so it is cut short, encrypted or of another format",
    );
  }
  const length = tail.readUInt32LE(tail.length - TRAILER_BYTES) + TRAILER_BYTES;
  if (length > tail.length && length <= size) tail = await source.read(size - length, size);
  try {
    return parquetMetadata(tail, { geoparquet: false });
  } catch (error) {
    throw source.badFile(`its Parquet footer is damaged (${(error as Error).message})`);
  }
}
