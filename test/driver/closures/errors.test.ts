import { readFileSync } from "node:fs";
import _ from "lodash";
import { expect, test } from "vitest";
import { toTaskError } from "../../../core/errors.ts";
import { connect } from "../../support/closures.ts";

const file = import.meta.filename;
const lines = readFileSync(file, "utf8").split("\n");

function failureOf(fn) {
  const { ship, shipper } = connect();
  const shipped = ship(fn);
  try {
    shipped();
  } catch (error) {
    return shipper.restoreError(toTaskError(error));
  }
  throw new Error("It did not fail");
}

/** The text at which each frame in this file points. */
const textOfFrames = ({ stack }) =>
  [...stack.matchAll(/errors\.test\.ts:(\d+):(\d+)/g)].map(([, line, column]) =>
    lines[line - 1].slice(column - 1),
  );

test("an error keeps its class, name, properties and cause", () => {
  class QuotaError extends Error {
    name = "QuotaError";
    limit = 3;
  }
  const error = failureOf(() => {
    throw new RangeError("outer", { cause: new QuotaError("inner") });
  });
  expect(error).toBeInstanceOf(RangeError);
  expect(error.cause).toMatchObject({ name: "QuotaError", message: "inner", limit: 3 });
});

test("a stack gives the user's lines and columns, however the code was rewritten", () => {
  let calls = 0;
  const check = (row: { id?: string }) => calls++ + calls++ + row.id.length;
  class Reader {
    #row = {};
    constructor() {
      this.size = check(this.#row);
    }
  }
  const error = failureOf(() => [new Reader()]);
  expect(textOfFrames(error)).toEqual(["length;", "check(this.#row);", "new Reader()]);"]);
  expect(error.stack.split("\n")[1]).toContain(`at check (${file}:`);
});

test("a stack keeps the frames of a library that the function called, and drops the engine's", () => {
  const { stack } = failureOf(() => _.template("<%= ( %>"));
  expect(stack).toContain("lodash.js");
  expect(stack.split("\n").at(-1)).toContain(file);
});

test("source maps are plain data, under the names that stacks use", () => {
  const { ship, shipper } = connect();
  const { stack } = ship(() => new Error("here"))();
  const [[name, map]] = Object.entries(JSON.parse(JSON.stringify(shipper.sourceMaps())));
  expect(stack).toContain(name);
  expect(map).toMatchObject({ version: 3, sources: [file] });
});
