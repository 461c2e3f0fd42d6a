/** Runs SQL in a fresh in-memory DuckDB and gives the last statement's rows, with values as JSON has them. */
export async function queryDuckDb(sql, parameters) {
  const { DuckDBInstance } = await import("@duckdb/node-api");
  const database = await DuckDBInstance.create(":memory:", { autoinstall_known_extensions: "false" });
  const connection = await database.connect();
  try {
    return (await connection.runAndReadAll(sql, parameters)).getRowObjectsJson();
  } finally {
    connection.closeSync();
    database.closeSync();
  }
}
