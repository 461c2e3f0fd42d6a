// What the driver, the deployed function and the stack agree on.
import type { RequestCounts } from "./store/object-store.ts";

/** Raise this whenever a driver could no longer work with a function deployed before the change. */
export const PROTOCOL_VERSION = 1;

export const DEFAULT_FUNCTION_NAME = "flashover";

/** The function's code is this folder of the package, and needs nothing else. */
export const BUNDLE_FOLDER = "dist/lambda";
export const HANDLER = "index.handler";

/** The function's environment variables, from which one GetFunctionConfiguration call describes the stack. */
export const STACK_VARIABLES = {
  /** `PROTOCOL_VERSION` when the function was deployed. */
  protocol: "FLASHOVER_PROTOCOL",
  /** `s3://bucket` or `s3://bucket/prefix`. */
  scratch: "FLASHOVER_SCRATCH",
  /** The most invocations that one context runs at once. */
  concurrency: "FLASHOVER_CONCURRENCY",
} as const;

/** The folders of scratch. `code` and `data` hold one folder per context. */
export const SCRATCH_PREFIXES = {
  /** Tasks run what is here, so they may read and list it but never write. */
  code: "code",
  /** Tasks read, list, write and delete here. */
  data: "data",
  /** The driver's alone. It outlives the context. */
  replay: "replay",
} as const;

/** Lambda's limit on a synchronous request, and on its reply. */
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

/** An encoded value: inline when it fits the payload, otherwise in scratch. */
export type Parcel = { readonly base64: string } | { readonly path: string; readonly size: number };

/** Dollars for each thing that an invocation of this function uses. */
export interface Rates {
  readonly second: number;
  readonly get: number;
  readonly put: number;
}

export interface InvocationRequest {
  readonly protocol: number;
  /** Unique within the context. */
  readonly id: number;
  /** A `Task`. */
  readonly task: Parcel;
  /** The handler ends the task before it costs more than this, at these rates. */
  readonly allowanceUsd: number;
  readonly rates: Rates;
  /** Where the context keeps its `Allowances`. */
  readonly allowancesPath: string;
}

/**
 * The driver's only way to reach running invocations: one JSON object that gives some of them, by id, a new
 * allowance. Zero cancels. The object exists for as long as the context does, so its absence cancels them all.
 */
export type Allowances = Readonly<Record<number, number>>;

/** How often a running invocation reads `Allowances`. A shorter one never does. */
export const POLL_INTERVAL_MS = 2000;

export interface InvocationReply {
  /** A `TaskResult`, or null if the allowance ran out first. */
  readonly result: Parcel | null;
  /** What the task printed, shortened. */
  readonly output: string;
  /** Names the execution environment. */
  readonly worker: string;
  readonly coldStart: boolean;
  readonly billedMs: number;
  /** The task's requests and the handler's own. */
  readonly requests: RequestCounts;
}
