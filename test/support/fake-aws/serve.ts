// Runs the fake until interrupted, for benchmarks and for trying things by hand:
//   npx tsx test/support/fake-aws/serve.ts '{"parallelism": 8}' [bucket…]
// It prints the variables to export in another shell. Build first: the function is dist/lambda.
import { billedRequests, startFakeAws } from "./fake-aws.ts";

const [options = "{}", ...buckets] = process.argv.slice(2);
const aws = await startFakeAws(JSON.parse(options));
for (const name of buckets) aws.s3.createBucket(name);
for (const [name, value] of Object.entries(aws.env)) console.log(`export ${name}=${value}`);

async function stop() {
  console.error({ invocations: aws.lambda.invocations.length, ...billedRequests(aws.requests) });
  await aws.stop();
}
process.once("SIGINT", stop).once("SIGTERM", stop);
