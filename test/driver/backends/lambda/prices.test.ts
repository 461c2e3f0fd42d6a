import { expect, test } from "vitest";
import { pricesFor } from "../../../../driver/backends/lambda/prices.ts";

const oneGb = { memoryMb: 1024, diskMb: 512, architecture: "arm64" };

test("a second is priced by memory, architecture and the disk above 512 MB", () => {
  const second = (stack) => pricesFor({ ...oneGb, ...stack }, "").rates.seconds;

  expect(second({})).toBeCloseTo(0.0000133334, 12);
  expect(second({ memoryMb: 2048, architecture: "x86_64" })).toBeCloseTo(0.0000333334, 12);
  expect(second({ diskMb: 1536 }) - second({})).toBeCloseTo(0.0000000309, 12);
});

test("prices are replaced by name", () => {
  expect(pricesFor(oneGb, "get=1e-6, downloadGb=0")).toMatchObject({
    rates: { gets: 0.000001, puts: 0.000005 },
    downloadedByte: 0,
  });
});

test.each(["gets=1", "get", "get=", "get=cheap", "get=-1", "get=Infinity", "constructor=1"])(
  "the price %j is refused, since a mistyped one would unsettle the budget",
  (override) => expect(() => pricesFor(oneGb, override)).toThrow(`FLASHOVER_PRICES holds "${override}"`),
);
