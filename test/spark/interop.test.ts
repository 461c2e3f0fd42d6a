// Exchanges files with a real Spark. It needs Java 17, and SPARK_HOME or micromamba.
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { localContext } from "../support/context.ts";
import { SAMPLE_QUERY, SAMPLE_SCHEMA, sampleRows, SPARK_LAYOUTS, statementsToWrite } from "./sample-table.ts";
import { sparkSql } from "./spark-sql.ts";
import { AWKWARD_TEXT } from "../support/awkward-text.ts";

const { sc, folder } = localContext();
const at = (name) => join(folder, name);

// Enough rows for several pages, and for dictionaries that start late or are given up.
const manyRows = Array.from({ length: 45_000 }, (_, id) => ({
  id,
  odd: id % 2 === 1,
  few: id % 7 ? `kind ${id % 5}` : null,
  late: id < 21_000 ? null : "at last",
  growing: `${Math.max(0, id - 3000)}`,
  tags: ["a", "b"].slice(id % 3),
  when: new Date(id * 1001),
}));
const textRows = AWKWARD_TEXT.map((text, id) => ({ id: String(id), text }));

const QUERIES = {
  expected: SAMPLE_QUERY,
  snappy: `SELECT * FROM parquet.\`${at("snappy")}\``,
  gzip: `SELECT * FROM parquet.\`${at("gzip")}\``,
  many: `SELECT * FROM parquet.\`${at("many")}\` ORDER BY id`,
  filtered: `SELECT id FROM parquet.\`${at("many")}\` WHERE growing = '41999' AND id > 44000`,
  unsigned: `SELECT string(hash) AS hash FROM parquet.\`${at("unsigned")}\``,
  json: `SELECT * FROM json.\`${at("json")}\` ORDER BY int(id)`,
  csvView: `CREATE TEMPORARY VIEW ours USING csv OPTIONS (path '${at("csv")}', header true, multiLine true, escape '"')`,
  csv: "SELECT * FROM ours ORDER BY int(id)",
};
const SPARKS_WRITES = [
  ...SPARK_LAYOUTS.flatMap((layout) => statementsToWrite(layout, at(layout.name))),
  `INSERT OVERWRITE DIRECTORY '${at("spark-many")}' USING parquet OPTIONS ('parquet.writer.version' 'v2') ${QUERIES.many}`,
  `INSERT OVERWRITE DIRECTORY '${at("spark-json")}' USING json OPTIONS (compression 'gzip') ${QUERIES.json}`,
  `INSERT OVERWRITE DIRECTORY '${at("spark-csv")}' USING csv
    OPTIONS (header true, ignoreLeadingWhiteSpace false, ignoreTrailingWhiteSpace false) ${QUERIES.json}`,
];

let spark;
beforeAll(async () => {
  for (const compression of ["snappy", "gzip"]) {
    await sc
      .parallelize(sampleRows(""), 1)
      .saveAsParquetFile(at(compression), { schema: SAMPLE_SCHEMA, compression });
  }
  await sc.parallelize(manyRows, 1).saveAsParquetFile(at("many"), { partitionBy: "odd" });
  await sc.parallelize([{ hash: 2n ** 64n - 1n }], 2).saveAsParquetFile(at("unsigned"));
  await sc.parallelize(textRows, 2).saveAsJsonFile(at("json"));
  await sc.parallelize(textRows, 2).saveAsCsvFile(at("csv"));
  const results = await sparkSql([...Object.values(QUERIES), ...SPARKS_WRITES]);
  spark = Object.fromEntries(Object.keys(QUERIES).map((name, i) => [name, results[i]]));
}, 900_000);

test.each(["snappy", "gzip"])("Spark reads every type from our %s Parquet", (compression) => {
  expect(spark[compression]).toEqual(spark.expected);
});

test("Spark reads and filters our partitioned Parquet, whose schema we found", () => {
  expect(spark.many).toEqual(
    manyRows.map((row) => ({ ...row, odd: String(row.odd), when: row.when.toISOString() })),
  );
  expect(spark.filtered).toEqual([{ id: 44_999 }]);
  expect(spark.unsigned).toEqual([{ hash: "18446744073709551615" }]);
});

test.each(["json", "csv"])("Spark reads our %s", (format) => {
  expect(spark[format]).toEqual(textRows);
});

test.each(SPARK_LAYOUTS)("we read every type from Spark's $name Parquet", async ({ name, zeros }) => {
  expect(await sc.parquetFile(at(name)).collect()).toStrictEqual(sampleRows(zeros));
});

test("we read Parquet of many pages from Spark", async () => {
  const rows = await sc.parquetFile(at("spark-many")).collect();
  expect(rows).toEqual(spark.many.map((row) => ({ ...row, when: row.when.replace("Z", "000Z") })));
});

test("we read Spark's JSON and CSV", async () => {
  expect(await sc.jsonFile(at("spark-json")).collect()).toEqual(textRows);
  expect(await sc.csvFile(at("spark-csv")).collect()).toEqual(textRows);
});
