import { Socket } from "node:net";
import { describe, expect, test } from "vitest";
import { encodeValue } from "../../../core/codec/value.ts";
import { connect, ship } from "../../support/closures.ts";

class Money {
  static #made = 0;
  #cents;
  currency = "EUR";
  constructor({ cents }) {
    if (!Number.isInteger(cents)) throw new TypeError("whole cents only");
    this.#cents = cents;
    Money.#made++;
  }
  static get made() {
    return Money.#made;
  }
  get cents() {
    return this.#cents;
  }
  #plus(other) {
    return this.#cents + other.#cents;
  }
  plus(other) {
    return new Money({ cents: this.#plus(other) });
  }
}

class Price extends Money {
  #cents;
  constructor(cents, tax) {
    super({ cents });
    this.#cents = tax;
  }
  get cents() {
    return super.cents + this.#cents;
  }
}

describe("classes in closures", () => {
  test("instances keep their class, parents and private fields, and no constructor runs", () => {
    const price = new Price(100, 19);
    const made = Money.made;
    const read = () => [
      price instanceof Money,
      price.cents,
      price.currency,
      Money.made,
      price.plus(price).cents,
    ];
    expect(ship(read)()).toEqual([true, 119, "EUR", made, 200]);
    expect(Money.made).toBe(made);
  });

  test("static initialisers do not run again, and computed keys need no variables", () => {
    let runs = 0;
    const define = (key) =>
      class {
        static id = ++runs;
        static {
          this.block = ++runs;
        }
        [key]() {
          return "computed";
        }
        *[Symbol.iterator]() {
          yield 1;
        }
      };
    const Type = ship(define("name"));
    expect([Type.id, Type.block, new Type().name(), [...new Type()]]).toEqual([1, 2, "computed", [1]]);
  });

  test("methods that were added, wrapped or bound later travel", () => {
    class Base {
      size() {
        return 1;
      }
    }
    class Shape extends Base {
      size() {
        return super.size() + 1;
      }
      area() {
        return 2;
      }
    }
    const { area } = Shape.prototype;
    Object.assign(Shape.prototype, {
      surface: area,
      area() {
        return area.call(this) * 10;
      },
    });
    const shape = new Shape();
    const size = shape.size.bind(shape);
    expect(ship(() => [size(), shape.area(), shape.surface()])()).toEqual([2, 20, 2]);
  });

  test("an arrow in a method reads this, private members included, and leaves the rest of the object", () => {
    class Job {
      #socket = new Socket();
      #factor = 3;
      offset = 1;
      #scale(n) {
        return n * this.#factor;
      }
      step() {
        return (n) => this.#scale(n) + this.offset;
      }
      close() {
        this.#socket.destroy();
      }
    }
    expect(ship(new Job().step())(2)).toBe(7);
  });

  test("an arrow uses the private members of whole instances too", () => {
    class Tally {
      #total = 0;
      add = (n) => (this.#total += n);
      static owns = (value) => #total in value;
      get total() {
        return this.#total;
      }
    }
    const [tally, owns] = ship([new Tally(), Tally.owns]);
    tally.add(4);
    expect([tally.total, owns(tally), owns({})]).toEqual([4, true, false]);
  });

  test("constructor functions and subclasses of built-ins travel", () => {
    function Point(x) {
      this.x = x;
    }
    Point.prototype = {
      twice() {
        return this.x * 2;
      },
    };
    class Counts extends Map {
      #fallback = 0;
      get(key) {
        return super.get(key) ?? this.#fallback;
      }
    }
    const [point, counts] = [new Point(2), new Counts([["a", 1]])];
    const read = () => [point instanceof Point, new Point(3).twice(), counts.get("a"), counts.get("b")];
    expect(ship(read)()).toEqual([true, 6, 1, 0]);
  });
});

describe("the state of a class", () => {
  test("it is one class in every closure and task, and each task starts from the captured state", () => {
    const { ship } = connect();
    let nextId = 0;
    class Item {
      static count = 0;
      id = nextId++;
      constructor() {
        Item.count++;
        Item.last ??= this;
      }
    }
    const run = () => ({ Item, leftOver: Item.last, id: new Item().id, count: Item.count, nextId });
    const [first, second] = [ship(run)(), ship(run)()];
    expect(first).toMatchObject({ leftOver: undefined, id: 0, count: 1, nextId: 1 });
    expect(second).toEqual(first);
  });

  test("the closures of a task share the objects that their class uses", () => {
    const { capture, loader, startTask } = connect();
    const NONE = Object.freeze({});
    const settings = { a: 1, b: 2, log: [] };
    class Box {
      content() {
        settings.log.push(settings.a);
        return NONE;
      }
    }
    const closures = [
      capture(() => [new Box().content() === NONE, settings.log.length]),
      capture(() => [new Box().content() === NONE, settings.log.length, settings.b]),
    ];
    startTask();
    expect(closures.map((closure) => loader.load(closure)).map((fn) => fn())).toEqual([
      [true, 1],
      [true, 2, 2],
    ]);
  });

  test("a later job sees its variables' new values, and two states in one task are refused", () => {
    const { capture, loader, startTask, ship, toWorker } = connect();
    let rate = 1;
    class Tax {
      of(n) {
        return n * rate;
      }
    }
    const tax = (n) => new Tax().of(n);
    const before = capture(tax);
    rate = 2;
    expect([ship(tax)(10), toWorker(new Tax()).of(10)]).toEqual([20, 20]);
    startTask();
    expect(loader.load(before)(10)).toBe(10);
    expect(() => loader.load(capture(tax))).toThrow(/saw `Tax` in different states/);
  });

  test("a variable that changes after a record was encoded is captured with its new value", () => {
    const { shipper, ship } = connect();
    let rate = 1;
    class Tax {
      of(n) {
        return n * rate;
      }
    }
    encodeValue(new Tax(), shipper.classes);
    rate = 2;
    expect(new (ship(Tax))().of(10)).toBe(20);
  });

  test("a variable that a class only reads and a function assigns is refused", () => {
    let mode = "a";
    class Reader {
      read() {
        return mode;
      }
    }
    expect(() => ship(() => ((mode = "b"), new Reader().read()))).toThrow(
      /`Reader → mode`.*assigned by other/,
    );
  });
});

describe("instances as records", () => {
  test("they go to a worker and come back as the driver's own class, with no constructor's effects", () => {
    const { ship, toWorker, toDriver } = connect();
    const record = toWorker(new Price(100, 19));
    const made = Money.made;
    const results = ship((price) => [price, price.plus(price), price instanceof Price])(record);
    const [price, sum, isPrice] = toDriver(results);
    expect([Object.getPrototypeOf(price), Object.getPrototypeOf(sum)]).toEqual([
      Price.prototype,
      Money.prototype,
    ]);
    expect([isPrice, price.cents, price.currency, sum.cents, Money.made]).toEqual([
      true,
      119,
      "EUR",
      200,
      made,
    ]);
    expect(new Money({ cents: 1 }).plus(sum).cents).toBe(201);
  });

  test("a constructor with no outside effects leaves none of its own properties on a record", () => {
    const { toWorker, toDriver } = connect();
    class Name {
      #text;
      constructor(text) {
        this.#text = text.trim();
        if (text.length < 2) this.isInitial = true;
      }
      toString() {
        return this.#text;
      }
    }
    const name = toDriver(toWorker(new Name(" Ada ")));
    expect([name instanceof Name, String(name), Object.keys(name)]).toEqual([true, "Ada", []]);
  });

  test("state kept in weak maps, as compilers keep private fields, goes along", () => {
    const { ship, toWorker, toDriver } = connect();
    const secrets = new WeakMap();
    class Vault {
      constructor(secret) {
        secrets.set(this, secret);
      }
      open() {
        return secrets.get(this);
      }
    }
    const held = new Vault("a");
    const combine = ship((vault) => new Vault(Object(held).open() + vault.open()));
    expect(toDriver(combine(toWorker(new Vault("b")))).open()).toBe("ab");
  });

  test("state kept under a symbol goes along", () => {
    const { toWorker, toDriver } = connect();
    const [state, unused] = [Symbol("state"), Symbol("unused")];
    class Cell {
      constructor(value) {
        this[state] = value ?? this[unused];
      }
    }
    expect(toDriver(toWorker(new Cell([1])))).toStrictEqual(new Cell([1]));
  });

  test("subclasses of Error keep their kind", () => {
    const { toWorker, toDriver } = connect();
    class ParseError extends Error {
      #line = 3;
      get line() {
        return this.#line;
      }
    }
    const error = toDriver(toWorker(new ParseError("bad")));
    expect([error instanceof ParseError, error.message, error.line]).toEqual([true, "bad", 3]);
  });

  test("a class that the driver never saw, and a built-in one, are refused by name", () => {
    const { ship, toWorker, toDriver } = connect();
    expect(() => toDriver(ship(() => new (class Local {})())())).toThrow(/instance of Local/);
    expect(() => toWorker(new WeakRef({}))).toThrow(/holds a WeakRef/);
  });
});
