import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { aws, bucket, openStore, useFakeS3 } from "../../support/s3-fixture.ts";

useFakeS3();

const paths = ({ objects }) => objects.map(({ path }) => path);

test("a prefix of one page is one request", async () => {
  for (let i = 0; i < 1000; i++) bucket.put(`in/${i}`, "");
  const { store, requests } = openStore();
  expect((await store.list("s3://data/in", { recursive: true })).objects).toHaveLength(1000);
  expect(requests).toMatchObject({ gets: 0, puts: 1 });
});

test.each([
  ["numbered parts", (i) => `part-${String(i).padStart(5, "0")}.json`],
  ["hashes", (i) => createHash("md5").update(String(i)).digest("hex")],
  ["dated folders", (i) => `${new Date(Date.UTC(2026, 0, 1, 6 * i)).toISOString().replaceAll("-", "/")}.log`],
])("a hundred pages of %s are listed side by side, at a few times the requests", async (_, nameOf) => {
  aws.s3.limits.pageSize = 10;
  const keys = Array.from({ length: 1000 }, (_, i) => `in/${nameOf(i)}`).sort();
  for (const key of keys) bucket.put(key, "");

  const listing = await openStore().store.list("s3://data/in", { recursive: true });
  expect(paths(listing)).toEqual(keys.map((key) => `s3://data/${key}`));
  expect(aws.network.peakConnections).toBeGreaterThan(4);
  expect(aws.requests.length).toBeLessThan(300);
});

test("any keys in pages of any size are each listed once", async () => {
  const name = fc.string({ unit: fc.constantFrom(..."019azAZ/ +%\u0001é🦊ｚ"), minLength: 1, maxLength: 4 });
  const { store } = openStore();
  const property = fc.asyncProperty(
    fc.uniqueArray(name, { maxLength: 30, size: "max" }),
    fc.integer({ min: 1, max: 6 }),
    async (names, pageSize) => {
      aws.s3.limits.pageSize = pageSize;
      const fresh = aws.s3.createBucket("data");
      for (const name of names) fresh.put(`in/${name}`, "");
      const inFolder = (names) => names.map((name) => `s3://data/in/${name}`).sort();
      const folders = new Set(
        names.filter((name) => name.includes("/")).map((name) => name.split("/")[0] || "/"),
      );

      const all = await store.list("s3://data/in", { recursive: true });
      expect(paths(all)).toEqual(inFolder(names.filter((name) => !name.endsWith("/"))));
      const top = await store.list("s3://data/in", { recursive: false });
      expect(paths(top)).toEqual(inFolder(names.filter((name) => !name.includes("/"))));
      expect(top.folders).toEqual(inFolder([...folders]));
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 15 });
});

test("walking folder by folder reaches a key with a doubled slash", async () => {
  bucket.put("in//x", "");
  const { store } = openStore();
  const { folders } = await store.list("s3://data/in", { recursive: false });
  expect(paths(await store.list(folders[0], { recursive: false }))).toEqual(["s3://data/in//x"]);
});

test("a listing whose later page is refused fails rather than come back short", async () => {
  aws.s3.limits.pageSize = 2;
  for (const key of "abcde") bucket.put(key, "");
  aws.faults.add({
    when: ({ query }) => query.has("continuation-token"),
    fault: { kind: "error", status: 403, code: "AccessDenied" },
  });
  await expect(openStore().store.list("s3://data", { recursive: true })).rejects.toThrow(
    /Cannot list s3:\/\/data\/: access/,
  );
});

test.each(["cutBody", "stallBody", "stall"])("a page that meets a %s is asked for again", async (kind) => {
  bucket.put("a", "");
  aws.faults.add({ times: 1, fault: { kind } });
  const listing = await openStore({ slowMs: 50 }).store.list("s3://data", { recursive: true });
  expect(paths(listing)).toEqual(["s3://data/a"]);
});
