import type { LoggedRequest } from "./protocol.ts";

export type Fault =
  /** An HTTP error, with nothing done. By default a 500. */
  | { kind: "error"; status?: number; code?: string; message?: string }
  /** 503 SlowDown from S3, or 429 from Lambda. */
  | { kind: "throttle"; reason?: string }
  /** Lets the test act at the moment the request arrives, then serves it. */
  | { kind: "intercept"; run: (request: LoggedRequest) => unknown }
  /** Serves the request late. */
  | { kind: "delay"; ms: number }
  /** Does nothing and says nothing, for ever or until it drops the connection after `ms`. */
  | { kind: "stall"; ms?: number }
  /** Sends the headers and part of the body (by default half), then goes silent in the same way. */
  | { kind: "stallBody"; afterBytes?: number; ms?: number }
  | { kind: "cutBody"; afterBytes?: number }
  /** Drops the connection, with nothing done. */
  | { kind: "reset" }
  /** Does the work, then drops the connection in place of replying. */
  | { kind: "resetAfterRunning" }
  /** A copy, a completion or each key of a batch delete fails inside a 200, with nothing done. */
  | { kind: "errorIn200"; code?: string };

export interface FaultRule {
  readonly operation?: string | RegExp;
  /** A string matches any path that contains it. */
  readonly path?: string | RegExp;
  readonly when?: (request: LoggedRequest) => boolean;
  /** How many requests meet the fault. By default, all that match. */
  readonly times?: number;
  readonly fault: Fault;
}

export interface RandomFaults {
  /** The share of S3 requests and invocations that meet a fault. */
  readonly rate: number;
  readonly seed: number;
  /** How long a stall or a delay lasts. */
  readonly stallMs?: number;
}

function plausibleFaults({ service, operation }: LoggedRequest, ms: number): Fault[] {
  const common: Fault[] = [{ kind: "error" }, { kind: "throttle" }, { kind: "resetAfterRunning" }];
  if (operation === "Invoke") return [...common, { kind: "delay", ms }];
  if (service !== "s3") return [];
  common.push({ kind: "stall", ms });
  if (operation === "GetObject") return [...common, { kind: "stallBody", ms }, { kind: "cutBody" }];
  return /Copy|Complete|DeleteObjects/.test(operation) ? [...common, { kind: "errorIn200" }] : common;
}

/** Decides which requests go wrong. */
export class Faults {
  #choosers = new Set<(request: LoggedRequest) => Fault | undefined>();

  /** Earlier rules win. Returns a function that removes the rule. */
  add({ operation, path, when, times = Infinity, fault }: FaultRule): () => void {
    return this.#register((request) => {
      const matches =
        (operation instanceof RegExp
          ? operation.test(request.operation)
          : (operation ?? request.operation) === request.operation) &&
        (path instanceof RegExp ? path.test(request.path) : request.path.includes(path ?? "")) &&
        (when?.(request) ?? true);
      return matches && times-- > 0 ? fault : undefined;
    });
  }

  /** The seed fixes which of the requests, by order of arrival, go wrong. */
  addRandom({ rate, seed, stallMs = 200 }: RandomFaults): () => void {
    let state = seed;
    const random = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
    return this.#register((request) => {
      const [whether, which] = [random(), random()];
      const faults = plausibleFaults(request, stallMs);
      return whether < rate ? faults[Math.floor(which * faults.length)] : undefined;
    });
  }

  clear(): void {
    this.#choosers.clear();
  }

  choose(request: LoggedRequest): Fault | undefined {
    for (const chooser of this.#choosers) {
      const fault = chooser(request);
      if (fault) return fault;
    }
    return undefined;
  }

  #register(chooser: (request: LoggedRequest) => Fault | undefined) {
    this.#choosers.add(chooser);
    return () => void this.#choosers.delete(chooser);
  }
}
