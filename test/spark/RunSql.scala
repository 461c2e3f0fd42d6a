import org.apache.spark.sql.SparkSession

/** Runs each argument as Spark SQL, and prints its rows as one line of JSON. */
object RunSql {
  def main(statements: Array[String]): Unit = {
    val spark = SparkSession.builder()
      .config("spark.sql.session.timeZone", "UTC")
      .config("spark.sql.shuffle.partitions", "2")
      .config("spark.sql.jsonGenerator.ignoreNullFields", "false")
      .getOrCreate()
    val out = new java.io.PrintStream(System.out, true, "UTF-8")
    for (statement <- statements) out.println(spark.sql(statement).toJSON.collect().mkString("""{"rows":[""", ",", "]}"))
    spark.stop()
  }
}
