import com.fasterxml.jackson.databind.ObjectMapper
import TimeJob.Partitions

/** The twins of classic.mjs. */
object Classic {
  lazy val json = new ObjectMapper

  val jobs = Map[String, Run => Any](
    "wordcount" -> wordcount, "topn" -> topn, "sort" -> sort, "events" -> events, "join" -> join,
    "pagerank" -> pagerank)

  def wordcount(run: Run) =
    run.lines().flatMap(_.split(" ")).map((_, 1)).reduceByKey(_ + _, Partitions)
      .map { case (word, n) => s"$word\t$n" }.saveAsTextFile(run.output)

  def topn(run: Run) =
    run.lines().repartition(5).flatMap(_.split(" ")).map((_, 1)).reduceByKey(_ + _)
      .repartition(10).sortByKey(true, 100).map(_.swap)
      .mapPartitions(_.toList.sortBy(_._1).takeRight(100).iterator)
      .collect().map(_._1).sorted.takeRight(10).mkString(",")

  def sort(run: Run) =
    run.lines().map(record => (record.substring(0, 10), record.substring(10))).sortByKey(true, Partitions)
      .map { case (key, rest) => key + rest }.saveAsTextFile(run.output)

  def events(run: Run) = {
    val totals = run.lines().map(json.readTree(_)).filter(_.get("status").asInt == 200)
      .map(event => (event.get("path").asText, (1L, event.get("bytes").asLong)))
      .reduceByKey((a, b) => (a._1 + b._1, a._2 + b._2), Partitions).collect()
    s"${totals.length},${totals.map(_._2._2).sum}"
  }

  def join(run: Run) = {
    val users = run.rows(0).map(f => (f(0).toInt, f(2)))
    val orders = run.rows(1).map(f => (f(1).toInt, f(2).toLong))
    val totals = orders.join(users, Partitions).map { case (_, (cents, country)) => (country, cents) }
      .reduceByKey(_ + _).collect()
    s"${totals.length},${totals.map(_._2).sum}"
  }

  def pagerank(run: Run) = {
    val links = run.lines().map(_.split(" ")).map(f => (f(0).toInt, f(1).toInt)).groupByKey(Partitions).cache()
    var ranks = links.mapValues(_ => 1.0)
    for (_ <- 1 to 10)
      ranks = links.join(ranks).values
        .flatMap { case (targets, rank) => val share = rank / targets.size; targets.map((_, share)) }
        .reduceByKey(_ + _, Partitions).mapValues(0.15 + 0.85 * _)
    val total = ranks.values.sum()
    links.unpersist(true)
    total.round
  }
}
