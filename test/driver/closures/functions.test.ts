import { basename } from "node:path";
import { runInThisContext } from "node:vm";
import { describe, expect, test } from "vitest";
import * as counter from "../../fixtures/closures/counter.ts";
import { connect, ship } from "../../support/closures.ts";

describe("variables", () => {
  test("a function takes along the variables and functions that it uses", () => {
    const offset = 10;
    const shift = (n) => counter.double(n) + offset;
    expect(ship((n) => shift(n) + basename("a/b.txt"))(1)).toBe("12b.txt");
  });

  test("a variable is read at capture, so each turn of a loop has its own value", () => {
    const { capture, loader } = connect();
    const closures = [];
    let step;
    for (step = 0; step < 3; step++) closures.push(capture(() => step));
    expect(closures.map((closure) => loader.load(closure)())).toEqual([0, 1, 2]);
  });

  test("each load starts from the captured state, and the driver's is untouched", () => {
    const { capture, loader } = connect();
    const seen = [];
    let calls = 0;
    const closure = capture((item) => [seen.push(item), ++calls]);
    const first = loader.load(closure);
    expect([first("a"), first("b"), loader.load(closure)("c")]).toEqual([
      [1, 1],
      [2, 2],
      [1, 1],
    ]);
    expect([seen, calls]).toEqual([[], 0]);
  });

  test("functions that share a variable still do, and look-alike scopes stay apart", () => {
    const makeCounter = () => {
      let n = 0;
      return { add: () => ++n, read: () => ({ n }) };
    };
    const [a, b] = [makeCounter(), makeCounter()];
    expect(ship(() => [a.add(), a.add(), b.add(), a.read(), b.read()])()).toEqual([
      1,
      2,
      1,
      { n: 2 },
      { n: 1 },
    ]);
    expect(a.read()).toEqual({ n: 0 });
  });

  test("an imported variable sees its module assign it", () => {
    expect(ship(() => (counter.increment(), counter.increment(), counter.count))()).toBe(2);
    expect(counter.count).toBe(0);
  });

  test("destructuring assigns a captured variable", () => {
    let a = 1;
    let b = 2;
    expect(ship(() => (({ a = 7 } = { a: undefined }), ([b] = [a + b]), { a, b }))()).toEqual({ a: 7, b: 9 });
  });

  test("functions may call each other in a cycle", () => {
    const isEven = (n) => n === 0 || isOdd(n - 1);
    const isOdd = (n) => n !== 0 && isEven(n - 1);
    expect([ship(isEven)(10), ship(isOdd)(10)]).toEqual([true, false]);
  });

  test("a declared function that was replaced calls its replacement, and a named expression calls itself", () => {
    const { declared, expression } = runInThisContext(`(() => {
      const tag = (fn) => (n) => "<" + fn(n);
      function declared(n) { return n ? declared(n - 1) : "" }
      declared = tag(declared);
      const expression = tag(function expression(n) { return n ? expression(n - 1) : "" });
      return { declared, expression, keep: () => expression };
    })()`);
    expect([ship(declared)(2), ship(expression)(2)]).toEqual(["<<<", "<"]);
  });

  test("a variable that hides a standard global is the one that travels", () => {
    const Math = { max: () => "mine" };
    expect(ship(() => Math.max())()).toBe("mine");
  });

  test("a global that the program defined travels, by its name or through globalThis", () => {
    const { capture, loader } = connect();
    globalThis.programLimit = 5;
    // oxlint-disable-next-line no-undef
    const closures = [capture(() => programLimit), capture(() => globalThis.programLimit)];
    delete globalThis.programLimit;
    expect(closures.map((closure) => loader.load(closure)())).toEqual([5, 5]);
    delete globalThis.programLimit;
  });

  test("a variable that is not yet initialised is refused by name, and an undefined one is not", () => {
    const missing = undefined;
    expect(ship(() => missing)()).toBeUndefined();
    expect(() => ship(() => later)).toThrow(/`later`.*map at job.ts:7.*not initialised yet/);
    const later = 1;
  });
});

describe("kinds of function", () => {
  test("async functions, generators, methods and accessors travel", async () => {
    const base = 5;
    const tools = {
      async *stream() {
        yield base;
      },
      ["com" + "puted"]() {
        return base;
      },
      get next() {
        return base + 1;
      },
      function() {
        return base + 2;
      },
    };
    const shipped = ship(tools);
    expect((await shipped.stream().next()).value).toBe(5);
    expect([shipped.computed(), shipped.next, shipped.function()]).toEqual([5, 6, 7]);
  });

  test("a bound function keeps its this and arguments", () => {
    function scale(by, n) {
      return this.base + by * n;
    }
    expect(ship(scale.bind({ base: 1 }, 10))(2)).toBe(21);
  });

  test("a function keeps its name, length and properties", () => {
    const parse = Object.assign((text, radix) => [text, radix], { cache: new Map([[1, 2]]) });
    const named = (n) => n;
    expect([ship(parse).length, ship(parse).cache.get(1), ship(named).name]).toEqual([2, 2, "named"]);
  });

  test("an arrow takes the this and arguments around it, without being run", async () => {
    let runs = 0;
    function make() {
      return async ({ n }, [m] = [++runs]) => this.base + arguments[0] + n + m + runs++;
    }
    const arrow = make.call({ base: 100 }, 20);
    expect(await ship(arrow)({ n: 1 }, [2])).toBe(123);
    expect(runs).toBe(0);
  });

  test("super works in an object literal, and is refused once the method is taken from it", () => {
    const child = {
      __proto__: { greet: () => "hello" },
      greet() {
        return `${super.greet()} there`;
      },
    };
    expect(ship(() => child.greet())()).toBe("hello there");
    expect(() => ship(child.greet)).toThrow(/uses super/);
  });

  test("a function stays sloppy or strict", () => {
    const write = "(o) => { o.x = 2; return o.x }";
    const frozen = Object.freeze({ x: 1 });
    expect(ship(runInThisContext(write))(frozen)).toBe(1);
    for (const strict of [`"use strict"; ${write}`, `(function () { "use strict"; return ${write} })()`]) {
      expect(() => ship(runInThisContext(strict))(frozen)).toThrow(TypeError);
    }
    expect(() => ship((o) => (o.x = 2))(frozen)).toThrow(TypeError);
  });

  test("import.meta and import() of a literal work", async () => {
    expect(ship(() => import.meta.url)()).toBe(import.meta.url);
    expect(await ship(async () => (await import("node:path")).extname("a.txt"))()).toBe(".txt");
  });
});

describe("the closure", () => {
  test("equal captures are equal and small, and other values leave the code the same", () => {
    const { capture } = connect();
    const adder = (n) => capture((x) => x + n);
    expect(adder(1)).toEqual(adder(1));
    expect(adder(2).code).toBe(adder(1).code);
    expect(adder(1).code.length + adder(1).data.length).toBeLessThan(500);
  });

  test("the same text at the same call site is not taken for the same function", () => {
    const { ship } = connect();
    const withMath = (Math) => ship(() => Math.PI)();
    expect([ship(() => Math.PI)(), withMath({ PI: 3 }), withMath({ PI: 4 })]).toEqual([Math.PI, 3, 4]);
  });

  test("capture leaves nothing on globalThis", () => {
    const before = Reflect.ownKeys(globalThis);
    ship(
      function () {
        return () => this;
      }.call({}),
    );
    expect(Reflect.ownKeys(globalThis)).toEqual(before);
  });
});
