import { expect, test } from "vitest";
import { runShuffle, shuffleRequests } from "../support/counted-shuffle.ts";
import { useFakeAws, useLambdaContext } from "../support/lambda-context.ts";

test.each([
  ["a read for each block", 4, 6 * 4],
  ["a read for each mapper when small reducers share a task", undefined, 6],
])("a shuffle takes a write for each mapper, no listing, and %s", async (_, reducers, reads) => {
  const aws = await useFakeAws({ parallelism: 2 });
  const { sc } = useLambdaContext({ speculation: false });
  const { actual, expected } = await runShuffle(sc, { mappers: 6, reducers });
  expect(actual).toEqual(expected);
  expect(shuffleRequests(aws)).toEqual({ writes: 6, reads, listings: 0 });
});
