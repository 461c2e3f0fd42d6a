import { randomUUID } from "node:crypto";
import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { Context } from "flashover";
import { afterAll, beforeAll, expect, test } from "vitest";
import { clientConfig } from "../../core/aws/client-config.ts";
import { Storage } from "../../core/store/storage.ts";

const bucket = `jobs-${randomUUID()}`;
const books = `s3://${bucket}/books`;
const store = new Storage();

// Word number n appears 600 - n times, so no two words tie.
const expectedCounts = Array.from({ length: 600 }, (_, n): [string, number] => [`wörd${n}`, 600 - n]);

beforeAll(async () => {
  await new S3Client(clientConfig({ maxSockets: 1, silenceMs: 60_000 })).send(
    new CreateBucketCommand({ Bucket: bucket }),
  );
  const words = expectedCounts.map(([word]) => word);
  const lines = words.map((_, n) => `${words.slice(0, n + 1).join(" ")}\n`);
  await store.put(`${books}/first.txt`, Buffer.from(lines.slice(0, 400).join("")));
  await store.put(`${books}/second.txt`, Buffer.from(lines.slice(400).join("")));
});

afterAll(() => store.deleteFolder(`s3://${bucket}`));

function lambdaContext(onTestFinished) {
  const sc = new Context({ backend: "lambda" });
  onTestFinished(() => sc.stop());
  return sc;
}

test("word count reads from S3 and saves there in Spark's layout", async ({ onTestFinished }) => {
  const sc = lambdaContext(onTestFinished);
  const output = `s3://${bucket}/counts`;
  await sc
    .textFile(books, 6)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey((a, b) => a + b, 3)
    .map(([word, count]) => `${word}\t${count}`)
    .saveAsTextFile(output);

  const { objects } = await store.list(output, { recursive: true });
  const names = objects.map(({ path }) => path.slice(output.length + 1));
  expect(names).toEqual(["_SUCCESS", "part-00000", "part-00001", "part-00002"]);
  const saved = Buffer.concat(await Promise.all(objects.map(({ path }) => store.get(path))));
  expect(saved.toString().trimEnd().split("\n").sort()).toEqual(
    expectedCounts.map((pair) => pair.join("\t")).sort(),
  );
  expect(sc.jobs.at(-1).cost.invocations).toBeGreaterThan(6);
});

test("top-N samples in four stages, then skips three of five", async ({ onTestFinished }) => {
  const sc = lambdaContext(onTestFinished);
  const candidates = await sc
    .textFile(`${books}/*.txt`, 10)
    .repartition(5)
    .flatMap((line) => line.split(" "))
    .map((word) => [word, 1])
    .reduceByKey((a, b) => a + b)
    .repartition(10)
    .sortByKey(true, 100)
    .map(([word, count]) => ({ word, count }))
    .mapPartitions((records) => [...records].sort((a, b) => b.count - a.count).slice(0, 10))
    .collect();

  const top = candidates.sort((a, b) => b.count - a.count).slice(0, 10);
  expect(top.map(({ word, count }) => [word, count])).toEqual(expectedCounts.slice(0, 10));
  expect(sc.jobs.map(({ stages }) => stages.map(({ status }) => status).sort())).toEqual([
    ["succeeded", "succeeded", "succeeded", "succeeded"],
    ["skipped", "skipped", "skipped", "succeeded", "succeeded"],
  ]);
});

test("tasks run on Node 24 and see the function's environment, not the driver's", async ({
  onTestFinished,
}) => {
  const [task] = await lambdaContext(onTestFinished)
    .parallelize([0], 1)
    .map(() => ({ version: process.version, variables: Object.keys(process.env) }))
    .collect();
  expect(task.version).toMatch(/^v24\./);
  expect(task.variables).toContain("AWS_LAMBDA_FUNCTION_NAME");
  expect(task.variables.filter((name) => /^(npm_|VITEST|PYTHON|PWD$)/.test(name))).toEqual([]);
});
