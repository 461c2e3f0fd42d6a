// One small table with every type that Spark has: as Spark SQL, and as we must read it.

const COLUMNS = "id, small, ratio, ok, name, bytes, cents, wide, day, at, tags, grid, home, stock, visits";

const ROWS = String.raw`
  (9007199254740993L, -128Y, 0.1D, true, 'ø€🦊', X'00ff', CAST(-0.07 AS DECIMAL(7,2)), CAST(-0.007 AS DECIMAL(30,3)),
    DATE '1999-03-04', TIMESTAMP '1999-03-04 12:00:00Z', array('a', NULL), array(array(1, 2), array(), NULL),
    named_struct('city', 'Oslo', 'rent', 12345678901234.5678BD), map(7L, 'seven', -1L, NULL),
    array(named_struct('at', TIMESTAMP '1969-12-31 23:59:59.999999Z', 'pages', map('__proto__', array(1.5BD))))),
  (-9223372036854775808L, 127Y, -1e300D, false, '', X'', 99999.99BD, 123456789012345678901.234BD,
    DATE '1969-12-31', TIMESTAMP '2021-08-09 12:00:00.123456Z', array(), array(),
    named_struct('city', NULL, 'rent', NULL), map(), array(NULL)),
  (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`;

/** `zeros` follow the microseconds: INT96 has room for nanoseconds. */
export const sampleRows = (zeros: string) => [
  {
    id: 9007199254740993n,
    small: -128,
    ratio: 0.1,
    ok: true,
    name: "ø€🦊",
    bytes: Buffer.from([0, 255]),
    cents: "-0.07",
    wide: "-0.007",
    day: "1999-03-04",
    at: `1999-03-04T12:00:00.000000${zeros}Z`,
    tags: ["a", null],
    grid: [[1, 2], [], null],
    home: { city: "Oslo", rent: "12345678901234.5678" },
    stock: new Map([
      [7n, "seven"],
      [-1n, null],
    ]),
    visits: [{ at: `1969-12-31T23:59:59.999999${zeros}Z`, pages: new Map([["__proto__", ["1.5"]]]) }],
  },
  {
    id: -9223372036854775808n,
    small: 127,
    ratio: -1e300,
    ok: false,
    name: "",
    bytes: Buffer.alloc(0),
    cents: "99999.99",
    wide: "123456789012345678901.234",
    day: "1969-12-31",
    at: `2021-08-09T12:00:00.123456${zeros}Z`,
    tags: [],
    grid: [],
    home: { city: null, rent: null },
    stock: new Map(),
    visits: [null],
  },
  Object.fromEntries(COLUMNS.split(", ").map((name) => [name, null])),
];

export const SAMPLE_SCHEMA = {
  id: "int64",
  small: "int32",
  ratio: "double",
  ok: "boolean",
  name: "string",
  bytes: "binary",
  cents: "decimal(7,2)",
  wide: "decimal(30,3)",
  day: "date",
  at: "timestamp(6)",
  tags: ["string"],
  grid: [["int32"]],
  home: { city: "string", rent: "decimal(18,4)" },
  stock: new Map([["int64", "string"]]),
  visits: [{ at: "timestamp(6)", pages: new Map([["string", ["decimal(2,1)"]]]) }],
};

export const SAMPLE_QUERY = `SELECT /*+ COALESCE(1) */ * FROM VALUES ${ROWS} AS sample(${COLUMNS})`;

/** Ways in which Spark writes Parquet. */
export const SPARK_LAYOUTS = [
  { name: "default", zeros: "000", timestamps: "INT96", legacy: false, options: "compression 'snappy'" },
  { name: "legacy", zeros: "000", timestamps: "INT96", legacy: true, options: "compression 'lz4'" },
  {
    name: "version-2",
    zeros: "",
    timestamps: "TIMESTAMP_MICROS",
    legacy: false,
    options: "compression 'zstd', 'parquet.writer.version' 'v2'",
  },
];

export const statementsToWrite = ({ timestamps, legacy, options }, folder: string) => [
  `SET spark.sql.parquet.outputTimestampType = ${timestamps}`,
  `SET spark.sql.parquet.writeLegacyFormat = ${legacy}`,
  `INSERT OVERWRITE DIRECTORY '${folder}' USING parquet OPTIONS (${options}) ${SAMPLE_QUERY}`,
];
