// The names in a job's output folder. Readers pass over those that start with "_" or ".".

export const SUCCESS_MARKER = "_SUCCESS";

/** In a save's staging folder for as long as the save wants files. */
export const OPEN_MARKER = "_OPEN";

export const partName = (partition: number) => `part-${String(partition).padStart(5, "0")}`;

export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const folderOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

export const isHidden = (name: string) => name.startsWith("_") || name.startsWith(".");

const PART_FILE =
  /^part-([mr]-)?\d{5,}(-[\da-f-]{36})?([-.]c\d{3})?(\.(txt|json|csv|parquet|obj|gz|bz2|zstd?|snappy|lz4|deflate))*$/;

/** Whether a file is named as this engine, Spark or Hadoop names a part of its output. */
export const isPartFile = (path: string) => PART_FILE.test(nameOf(path));

/** Spark's DataFrame writer puts its job's id in each name. */
export const isSparkPart = (path: string) => isPartFile(path) && /-[\da-f-]{36}[-.]c\d{3}/.test(nameOf(path));

/** Whether a file is named as `saveAsCsvFile` names its parts. */
export const isOwnCsvPart = (path: string) => /^part-\d{5,}\.csv(\.gz)?$/.test(nameOf(path));
