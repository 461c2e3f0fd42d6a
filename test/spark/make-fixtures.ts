// Has Spark write test/fixtures/spark, so that the tests that read it need no Java.
// Usage: npx tsx test/spark/make-fixtures.ts
import { copyFileSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SPARK_LAYOUTS, statementsToWrite } from "./sample-table.ts";
import { sparkSql } from "./spark-sql.ts";

const scratch = mkdtempSync(join(tmpdir(), "spark-fixtures-"));
await sparkSql(SPARK_LAYOUTS.flatMap((layout) => statementsToWrite(layout, join(scratch, layout.name))));
for (const { name } of SPARK_LAYOUTS) {
  const part = readdirSync(join(scratch, name)).find((file) => file.startsWith("part-"));
  copyFileSync(join(scratch, name, part), new URL(`../fixtures/spark/${name}.parquet`, import.meta.url));
}
rmSync(scratch, { recursive: true });
