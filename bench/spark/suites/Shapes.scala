import TimeJob.Partitions

case class Profile(id: Int, version: Int, name: String, country: String, score: Int, active: Boolean)

/** The twins of shapes.mjs. */
object Shapes {
  val jobs = Map[String, Run => Any](
    "rollup" -> rollup, "latest" -> latest, "distinct" -> distinct, "sessions" -> sessions,
    "reconcile" -> reconcile, "skew" -> skew, "kmeans" -> kmeans, "ranking" -> ranking)

  def rollup(run: Run) = {
    val totals = run.rows().map(f => ((f(0), f(1), f(2).toInt), f(3).toLong)).reduceByKey(_ + _, Partitions)
    val (groups, weighted) = totals.map { case ((_, _, day), cents) => (1L, day * cents) }
      .reduce((a, b) => (a._1 + b._1, a._2 + b._2))
    s"$groups,$weighted"
  }

  def latest(run: Run) =
    run.rows().map(f => Profile(f(0).toInt, f(1).toInt, f(2), f(3), f(4).toInt, f(5) == "true"))
      .keyBy(_.id).reduceByKey((a, b) => if (a.version > b.version) a else b, Partitions)
      .values.filter(_.active).map(p => p.score + p.name.length + p.country.length).sum().toLong

  def distinct(run: Run) = run.lines().distinct(Partitions).count()

  def sessions(run: Run) =
    run.rows().map(f => (f(0), f(1).toInt)).groupByKey(Partitions).map { case (_, seconds) =>
      val sorted = seconds.toArray.sorted
      sorted.indices.count(i => i == 0 || sorted(i) - sorted(i - 1) > 1800)
    }.sum().toLong

  def reconcile(run: Run) = {
    def ledger(input: Int) = run.rows(input).map(f => (f(0), f(1).toLong))
    val counts = ledger(0).fullOuterJoin(ledger(1), Partitions).values.map {
      case (None, _) => "theirs"
      case (_, None) => "ours"
      case (ours, theirs) => if (ours == theirs) "equal" else "different"
    }.countByValue()
    Seq("equal", "different", "ours", "theirs").map(counts).mkString(",")
  }

  def skew(run: Run) = {
    val plays = run.rows(0).map(f => (f(0).toInt, f(1).toLong))
    val songs = run.rows(1).map(f => (f(0).toInt, f(1)))
    val totals = plays.join(songs, Partitions).map { case (_, (seconds, artist)) => (artist, seconds) }
      .reduceByKey(_ + _).values.collect()
    s"${totals.length},${totals.max},${totals.sum}"
  }

  def nearest(centres: Array[Array[Double]], point: Array[Double]) = {
    var best = 0
    var least = Double.PositiveInfinity
    var i = 0
    while (i < centres.length) {
      var distance = 0.0
      var axis = 0
      while (axis < point.length) {
        val gap = point(axis) - centres(i)(axis)
        distance += gap * gap
        axis += 1
      }
      if (distance < least) { best = i; least = distance }
      i += 1
    }
    best
  }

  def kmeans(run: Run) = {
    val points = run.lines().map(_.split(" ").map(_.toDouble)).cache()
    var centres = points.take(10)
    for (_ <- 1 to 10) {
      val current = centres
      centres = points.map(point => (nearest(current, point), (point, 1L)))
        .reduceByKey((a, b) => (Array.tabulate(a._1.length)(axis => a._1(axis) + b._1(axis)), a._2 + b._2), Partitions)
        .collect().sortBy(_._1).map { case (_, (sums, count)) => sums.map(_ / count) }
    }
    points.unpersist(true)
    centres.map(_.sum.round).mkString(",")
  }

  def ranking(run: Run) =
    run.rows().map(f => (f(0).toInt, f(1), f(2).toInt))
      .sortBy({ case (player, country, score) => (country, -score, player) }, true, Partitions)
      .zipWithIndex().map { case ((player, _, _), rank) => (player % 1000) * (rank % 1000) }.sum().toLong
}
