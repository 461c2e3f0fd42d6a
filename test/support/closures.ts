import { createRequire } from "node:module";
import { decodeValue, encodeValue } from "../../core/codec/value.ts";
import { ClosureShipper } from "../../driver/closures/closure-shipper.ts";
import { ClosureLoader } from "../../functions/closures/closure-loader.ts";

export const SITE = { name: "map", callSite: "job.ts:7" };

/** A driver and a worker in one process, with nothing but bytes between them. */
export function connect(resolveShared = (ref) => ref) {
  const shipper = new ClosureShipper();
  const loader = new ClosureLoader({ requireModule: createRequire(import.meta.url), resolveShared });
  const capture = <T>(value: T) => shipper.capture(value, SITE);
  const startTask = () => loader.addClasses(shipper.shippedClasses());
  return {
    shipper,
    loader,
    capture,
    startTask,
    /** Captures a value and loads it in a task of its own. */
    ship<T>(value: T): T {
      const closure = capture(value);
      startTask();
      return loader.load(closure);
    },
    toWorker(record) {
      const bytes = encodeValue(record, shipper.classes);
      startTask();
      return decodeValue(bytes, loader.classes);
    },
    toDriver: (record) => decodeValue(encodeValue(record, loader.classes), shipper.classes),
  };
}

export const ship = <T>(value: T): T => connect().ship(value);
