import org.apache.hadoop.io.compress.GzipCodec
import org.apache.spark.rdd.RDD
import org.apache.spark.sql.{DataFrame, Row, SparkSession}
import org.apache.spark.sql.types.StructType
import TimeJob.Partitions

/** The twins of files.mjs. Spark is given every schema, so it spends no pass on finding one. */
object Files {
  val typed = StructType.fromDDL("id BIGINT, name STRING, country STRING, price DOUBLE, paid BOOLEAN, note STRING")
  val strings = StructType.fromDDL(typed.fieldNames.map(_ + " STRING").mkString(","))
  val rfc4180 = Map("header" -> "true", "escape" -> "\"")
  val Countries = Array("BR", "DE", "FR", "IN", "JP", "NG", "US")

  def spark = SparkSession.builder().getOrCreate()

  val jobs = Map[String, Run => Any](
    "read-text" -> (run => totalLength(run.lines())),
    "read-gzip" -> (run => totalLength(run.lines())),
    "read-json" -> (run => noteLength(spark.read.schema(typed).json(run.inputs.head))),
    "read-csv" -> (run => noteLength(spark.read.schema(strings).options(rfc4180).csv(run.inputs.head))),
    "read-parquet" -> (run => noteLength(spark.read.schema(typed).parquet(run.inputs.head))),
    "write-text" -> (run => lines(run).saveAsTextFile(run.output)),
    "write-gzip" -> (run => lines(run).saveAsTextFile(run.output, classOf[GzipCodec])),
    "write-json" -> (run => table(run).write.json(run.output)),
    "write-csv" -> (run => table(run).write.options(rfc4180).csv(run.output)),
    "write-parquet" -> (run => table(run).write.parquet(run.output)))

  def totalLength(texts: RDD[String]) = texts.map(_.length).sum().toLong

  def noteLength(table: DataFrame) = totalLength(table.rdd.map(_.getString(5)))

  def ids(run: Run) = run.sc.range(0, (3000000 * run.scale).ceil.toLong, 1, Partitions)

  def note(id: Long) = s"parcel ${id * 7919 % 1000003} left at door ${id % 977}" + (if (id % 10 == 0) ", \"urgent\"" else "")

  def lines(run: Run) = ids(run).map(id => s"$id ${note(id)}")

  def table(run: Run) = spark.createDataFrame(
    ids(run).map(id => Row(id, s"user${id * 31 % 500009}", Countries((id % 7).toInt), id % 1000 + 0.25, id % 9 > 0, note(id))),
    typed)
}
