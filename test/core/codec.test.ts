import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { NO_CLASSES } from "../../core/codec/classes.ts";
import { CorruptFrameError, decodeFrames, encodeFrame, splitFrames } from "../../core/codec/frames.ts";
import { decodeValue, encodeValue } from "../../core/codec/value.ts";

const roundTrip = (records) => decodeFrames(encodeFrame(records, NO_CLASSES), NO_CLASSES);
const codeUnit = fc.integer({ min: 0, max: 0xffff }).map((unit) => String.fromCharCode(unit));
const anything = fc.anything({
  maxDepth: 3,
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withNullPrototype: true,
  stringUnit: fc.oneof(fc.constantFrom("a", "é", "€", "🦊", "\ud800"), codeUnit),
});

describe("records come back unchanged", () => {
  test("of any kind, mixed in one column", () => {
    const property = fc.property(fc.array(anything), (records) => {
      expect(roundTrip(records)).toStrictEqual(records);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("in long columns of one shape", () => {
    const row = fc.record({
      id: fc.integer(),
      score: fc.double(),
      tags: fc.array(fc.string()),
      at: fc.date(),
    });
    const pairs = fc.array(fc.tuple(fc.string(), row), { minLength: 40, maxLength: 80 });
    const property = fc.property(pairs, (generated) => {
      const records = generated.map(([key, fields]) => [key, { ...fields }]);
      expect(roundTrip(records)).toStrictEqual(records);
    });
    fc.assert(property, { seed: 2, numRuns: 30 });
  });

  test.each([
    ["negative zero and the edges of each width", [0, -0, 255, 256, -1, 2 ** 31, NaN, -Infinity]],
    ["surrogates that pair up only when joined", ["a\ud83e", "\udd8ab"]],
    ["strings longer than a run", ["é".repeat(70_000), "", "€".repeat(70_000)]],
    ["buffers, views and raw memory", [Buffer.from("ab"), new ArrayBuffer(3), new BigInt64Array([-1n])]],
    ["regular expressions and URLs", [/a\/b/giu, new URL("http://127.0.0.1/a?b")]],
    ["a property named __proto__", Array.from({ length: 50 }, () => JSON.parse('{"__proto__":{"a":1}}'))],
    ["objects used as dictionaries", Array.from({ length: 100 }, (_, i) => ({ [`word${i}`]: i }))],
    ["no records", []],
  ])("%s", (_, records) => {
    expect(roundTrip(records)).toEqual(records);
  });

  test("a match keeps its groups", () => {
    const [match] = roundTrip(["k=7".match(/(?<key>\w)=(\d)/)]);
    expect([[...match], match.index, match.groups.key]).toEqual([["k=7", "k", "7"], 0, "k"]);
  });

  test("an error keeps its class, message and properties", () => {
    const error = decodeValue(encodeValue(Object.assign(new RangeError("too far"), { code: 7 })));
    expect(error).toBeInstanceOf(RangeError);
    expect(error).toMatchObject({ message: "too far", code: 7 });
  });

  test("a wide tree whose children point back to their parent", () => {
    const root = { children: [] };
    for (let i = 0; i < 2000; i++) root.children.push({ i, parent: root });
    const copy = decodeValue(encodeValue(root));
    expect(copy.children[1999].i).toBe(1999);
    expect(copy.children[1999].parent).toBe(copy);
  });

  test("a list deeper than the call stack", () => {
    let list = null;
    for (let i = 0; i < 50_000; i++) list = { next: list };
    let length = 0;
    for (let link = decodeValue(encodeValue(list)); link; link = link.next) length++;
    expect(length).toBe(50_000);
  });
});

test.each([
  [() => 1, /holds a function/],
  [Symbol("s"), /holds a symbol/],
  [Promise.resolve(), /mapAsync/],
  [new (class Point {})(), /Point/],
])("%o is refused", (value, message) => {
  expect(() => encodeValue({ value })).toThrow(message);
});

describe("frames", () => {
  const bytes = Buffer.concat([["a", "b"], [], [1, 2, 3]].map((records) => encodeFrame(records, NO_CLASSES)));

  async function readInChunks(data, size) {
    async function* chunks() {
      for (let at = 0; at < data.length; at += size) yield data.subarray(at, at + size);
    }
    const records = [];
    for await (const frame of splitFrames(chunks())) records.push(...decodeFrames(frame, NO_CLASSES));
    return records;
  }

  test("are found in chunks of any size", async () => {
    for (let size = 1; size <= bytes.length; size++) {
      expect(await readInChunks(bytes, size)).toEqual(["a", "b", 1, 2, 3]);
    }
  });

  test("reveal any damaged byte, and a cut", async () => {
    for (let at = 0; at < bytes.length; at++) {
      const damaged = Buffer.from(bytes);
      damaged[at] ^= 0x14;
      await expect(readInChunks(damaged, 7)).rejects.toThrow(CorruptFrameError);
    }
    await expect(readInChunks(bytes.subarray(0, -1), 7)).rejects.toThrow(CorruptFrameError);
  });
});
