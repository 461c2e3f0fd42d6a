import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as flashover from "flashover";
import { afterAll, beforeAll, expect, test } from "vitest";
import { cases } from "./cases.mjs";
import answers from "./expected.json" with { type: "json" };

const byText = (items) =>
  items
    .map((item) => [JSON.stringify(item), item])
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, item]) => item);

/** One form for our results and Spark's recorded ones. Fractions are rounded, since sums depend on their order. */
function normalise(value) {
  if (value === undefined || value === null) return null;
  if (typeof value === "number") {
    if (!Number.isFinite(value)) return { $number: String(value) };
    return Number.isInteger(value) ? value + 0 : Number(value.toPrecision(10));
  }
  if (Array.isArray(value)) return value.map(normalise);
  if (value instanceof Map || value.$map) return { $map: byText(normalise(value.$map ?? [...value])) };
  return value;
}

/** Declares a test for each case, on one context with these options. */
export function conformanceSuite(options: () => flashover.ContextOptions) {
  let sc;
  let scratch;
  beforeAll(() => {
    sc = new flashover.Context(options());
    scratch = mkdtempSync(join(tmpdir(), "conformance-"));
  });
  afterAll(async () => {
    await sc.stop();
    rmSync(scratch, { recursive: true });
  });

  test.each(cases.map((testCase) => [testCase.name, testCase]))("%s", async (name, { run, unordered }) => {
    const result = Promise.resolve().then(() => run(sc, mkdtempSync(join(scratch, "case-")), flashover));
    const answer = answers[name];
    if (answer?.error === true) {
      const error = await result.then(
        () => undefined,
        (thrown) => thrown,
      );
      expect(error).toBeInstanceOf(Error);
      expect(error.message).not.toMatch(/is not (a function|defined)/);
      return;
    }
    const arrange = (value) => (unordered ? byText(normalise(value)) : normalise(value));
    expect(arrange(await result)).toEqual(arrange(answer));
  });
}
