import { Context } from "flashover";

const sc = new Context();
const counts = sc
  .textFile("words.txt")
  .flatMap((line) => line.split(" "))
  .map((word) => [word, 1])
  .reduceByKey((a, b) => a + b);
console.log(JSON.stringify(await counts.top(2, ([, count]) => count)));
