import { billedRequests } from "./fake-aws/fake-aws.ts";

/** Sums 0, 1, 2… by remainder, with enough keys that every mapper has something for every reducer. */
export async function runShuffle(sc, { mappers, reducers }) {
  const keys = 20 * (reducers ?? mappers);
  const pairs = sc.range(0, mappers * keys, 1, mappers).map((n) => [n % keys, n]);
  const sums = pairs.reduceByKey((a, b) => a + b, reducers);
  const expected = Array.from({ length: keys }, (_, key) => [
    key,
    mappers * key + (keys * mappers * (mappers - 1)) / 2,
  ]);
  return { actual: (await sums.collect()).sort(([a], [b]) => a - b), expected };
}

/** What the server saw of shuffles so far. */
export function shuffleRequests(aws) {
  const { gets, puts } = billedRequests(aws.requests.filter(({ path }) => path.includes("/shuffle-")));
  return { reads: gets, writes: puts, listings: aws.requestsFor("ListObjectsV2").length };
}
