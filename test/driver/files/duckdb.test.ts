import { join } from "node:path";
import { expect, test } from "vitest";
import { queryDuckDb } from "../../../bench/spark/duckdb.mjs";
import { AWKWARD_TEXT } from "../../support/awkward-text.ts";
import { localContext } from "../../support/context.ts";

const { sc, folder } = localContext();
const rows = AWKWARD_TEXT.map((text, id) => ({ id: `row ${id}`, text }));

test.each([
  ["csv", "saveAsCsvFile", "csvFile"],
  ["json", "saveAsJsonFile", "jsonFile"],
  ["parquet", "saveAsParquetFile", "parquetFile"],
])("DuckDB reads our %s, and we read its copy", async (format, save, read) => {
  const [ours, theirs] = [join(folder, format), join(folder, `copy.${format}`)];
  await sc.parallelize(rows, 2)[save](ours, { compression: "gzip" });
  const query = `FROM read_${format}('${ours}/part-*') ORDER BY id`;
  expect(await queryDuckDb(query)).toEqual(rows);
  await queryDuckDb(`COPY (${query}) TO '${theirs}'`);
  expect(await sc[read](theirs).collect()).toEqual(rows);
});
