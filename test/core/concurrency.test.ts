import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { mapConcurrently, Semaphore } from "../../core/concurrency.ts";

test("a semaphore admits jobs in order while their weights fit, and an oversized one alone", async () => {
  const semaphore = new Semaphore(3);
  const running = new Set();
  const together = [];
  const job = (name) => async () => {
    together.push([...running.add(name)].join(""));
    await nextTurn();
    running.delete(name);
  };
  await Promise.all(
    Object.entries({ a: 2, b: 1, c: 9, d: 1 }).map(([name, weight]) => semaphore.run(job(name), weight)),
  );
  expect(together).toEqual(["a", "ab", "c", "d"]);
});

test("a job that fails gives its place back", async () => {
  const semaphore = new Semaphore(1);
  await expect(semaphore.run(() => Promise.reject(new Error("no")))).rejects.toThrow("no");
  expect(await semaphore.run(async () => "next")).toBe("next");
});

test("mapping concurrently keeps the order of the items", async () => {
  const slowFirst = async (item) => (item === 1 ? nextTurn(item) : item);
  expect(await mapConcurrently([1, 2, 3], 2, slowFirst)).toEqual([1, 2, 3]);
});

test("after a failure no item starts, and the running ones end before the rejection", async () => {
  const ended = [];
  const map = async (item) =>
    item === "bad" ? Promise.reject(new Error("no")) : ended.push(await nextTurn(item));
  await expect(mapConcurrently(["running", "bad", "unstarted"], 2, map)).rejects.toThrow("no");
  expect(ended).toEqual(["running"]);
});
