import { expect, test } from "vitest";
import { runShuffle, shuffleRequests } from "../support/counted-shuffle.ts";
import { useFakeAws, useLambdaContext } from "../support/lambda-context.ts";

test("a merge level brings a 200 × 200 shuffle down to about 2R√M reads", { timeout: 300_000 }, async () => {
  const [mappers, reducers] = [200, 200];
  const aws = await useFakeAws({ parallelism: 3 });
  const { sc } = useLambdaContext({ speculation: false });
  const { actual, expected } = await runShuffle(sc, { mappers, reducers });
  expect(actual).toEqual(expected);

  const { reads, writes, listings } = shuffleRequests(aws);
  const merges = sc.jobs[0].stages[1].tasks;
  expect(merges).toBeLessThanOrEqual(Math.sqrt(mappers * reducers));
  expect({ writes, listings }).toEqual({ writes: mappers + merges, listings: 0 });
  expect(reads).toBeLessThanOrEqual(2 * reducers * Math.sqrt(mappers));
});
