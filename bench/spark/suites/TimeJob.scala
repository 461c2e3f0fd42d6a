import org.apache.spark.{SparkConf, SparkContext}

/** What one run of a job is given. */
case class Run(sc: SparkContext, inputs: Seq[String], output: String, scale: Double) {
  def lines(input: Int = 0) = sc.textFile(inputs(input), TimeJob.Partitions)
  def rows(input: Int = 0) = lines(input).map(_.split(","))
}

/** Runs a job once for each output folder, and prints each run's time and answer as JSON. */
object TimeJob {
  val Partitions = 8

  def main(args: Array[String]): Unit = {
    val Array(name, scale, inputCount, paths @ _*) = args
    val (inputs, outputs) = paths.splitAt(inputCount.toInt)
    val job = (Classic.jobs ++ Shapes.jobs ++ Files.jobs)(name)
    // This also makes Kryo the serializer.
    val sc = new SparkContext(new SparkConf().setAppName(name).registerKryoClasses(Array(classOf[Profile])))
    for (output <- outputs) {
      val start = System.nanoTime
      val answer = job(Run(sc, inputs, output, scale.toDouble))
      println(s"""{"seconds":${(System.nanoTime - start) / 1e9},"answer":"$answer"}""")
    }
    sc.stop()
  }
}
