// What the jobs of every suite share, as Run does in TimeJob.scala.
export const PARTITIONS = 8;
export const add = (a, b) => a + b;
export const lines = (sc, path) => sc.textFile(path, PARTITIONS);
export const rows = (sc, path) => lines(sc, path).map((line) => line.split(","));
