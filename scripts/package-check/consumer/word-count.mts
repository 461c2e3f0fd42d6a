import { Context } from "flashover";

const sc = new Context();
const counts = sc
  .textFile("words.txt")
  .flatMap((line) => line.split(" "))
  .map((word) => [word, 1])
  .reduceByKey((a, b) => a + b);
const top: [string, number][] = await counts.top(2, ([, count]) => count);
console.log(JSON.stringify(top));

// @ts-expect-error Numbers are not pairs. This would compile if the types had decayed to `any`.
export const misuse = () => sc.range(3).reduceByKey((a, b) => a + b);
