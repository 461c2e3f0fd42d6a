import { fileURLToPath } from "node:url";
import { launchSpark } from "../../bench/spark/launch-spark.mjs";

/** Runs statements in one Spark session, and gives the rows of each as Spark writes them in JSON. */
export async function sparkSql(statements: string[]) {
  const sources = [fileURLToPath(new URL("RunSql.scala", import.meta.url))];
  const results = await launchSpark({ sources, main: "RunSql", args: statements });
  return results.map(({ rows }) => rows);
}
