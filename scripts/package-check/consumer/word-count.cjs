const { Context } = require("flashover");

const sc = new Context();
const counts = sc
  .textFile("words.txt")
  .flatMap((line) => line.split(" "))
  .map((word) => [word, 1])
  .reduceByKey((a, b) => a + b);
counts.top(2, ([, count]) => count).then((top) => console.log(JSON.stringify(top)));
