import { parquetMetadata, parquetSchema, type RowGroup, type SchemaTree } from "hyparquet";
import { sumOf } from "../../arrays.ts";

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

export interface Footer {
  readonly schema: SchemaTree;
  readonly rowGroups: readonly RowGroup[];
}

export async function readFooter(source: ParquetSource, size: number): Promise<Footer> {
  let tail = await source.read(Math.max(0, size - FIRST_READ_BYTES), size);
  if (size < TRAILER_BYTES || tail.toString("latin1", tail.length - MAGIC.length) !== MAGIC) {
    throw source.badFile(
      "it does not end as a Parquet file does, so it is cut short, encrypted or of another format",
    );
  }
  const length = tail.readUInt32LE(tail.length - TRAILER_BYTES) + TRAILER_BYTES;
  if (length > tail.length && length <= size) tail = await source.read(size - length, size);
  try {
    const metadata = parquetMetadata(tail, { geoparquet: false });
    const rows = sumOf(metadata.row_groups.map((group) => Number(group.num_rows)));
    if (rows < metadata.num_rows) throw new Error("its row groups do not hold all its rows");
    return { schema: parquetSchema(metadata), rowGroups: metadata.row_groups };
  } catch (error) {
    throw source.badFile(`its Parquet footer is damaged (${(error as Error).message})`);
  }
}
