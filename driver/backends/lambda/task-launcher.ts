import { decodeValue, encodeValue } from "../../../core/codec/value.ts";
import {
  type Ending,
  type Parcel,
  packParcel,
  priceOf,
  type TaskOutput,
  type Usage,
  unpackParcel,
} from "../../../core/lambda-protocol.ts";
import { ObjectMissingError } from "../../../core/store/object-store.ts";
import type { Storage } from "../../../core/store/storage.ts";
import { emptyMetrics, type Task, type TaskOutcome, type TaskResult } from "../../../core/task.ts";
import { type BackendInfo, type TaskReport, zeroCost } from "../backend.ts";
import { AllowanceBoard } from "./allowance-board.ts";
import { Bill } from "./bill.ts";
import { Budget, type Need } from "./budget.ts";
import type { Leftovers } from "./empty-scratch.ts";
import { FunctionClient } from "./function-client.ts";
import { Invocations } from "./invocations.ts";
import * as outcomes from "./outcomes.ts";
import { type Prices, pricesFor } from "./prices.ts";
import type { Stack } from "./stack.ts";

/** Long enough for a raise to reach the handler before it is needed. */
const LEAST_WANTED: Usage = { seconds: 10, gets: 25, puts: 4 };
const TOO_LITTLE: Usage = { seconds: 0.5, gets: 0, puts: 0 };
/** How many times more a stage's tasks ask for, once one of them has outspent its allowance. */
const NEED_GROWTH = 8;

export interface LauncherOptions {
  readonly stack: Stack;
  readonly info: BackendInfo;
  readonly store: Storage;
  readonly budgetUsd: number;
  log(message: string): void;
}

/** What a report says besides the result. */
type Attempt = { -readonly [Key in Exclude<keyof TaskReport, keyof TaskResult>]: TaskReport[Key] };

const only = (outcome: TaskOutcome): TaskResult => ({ outcome, metrics: emptyMetrics() });

/** Turns a task into a paid-for invocation, and whatever comes back into a report. */
export class TaskLauncher {
  readonly #options: LauncherOptions;
  readonly #prices: Prices;
  readonly #budget: Budget;
  readonly #bill: Bill;
  readonly #board: AllowanceBoard;
  readonly #client: FunctionClient;
  readonly #invocations: Invocations;
  /** By stage: what its latest reply used, and the most that one of its tasks has outspent. */
  readonly #typicalUsage = new Map<number, Usage>();
  readonly #outspentUsd = new Map<number, number>();

  constructor(options: LauncherOptions) {
    const { stack, info, store, budgetUsd } = options;
    this.#options = options;
    const prices = (this.#prices = pricesFor(stack));
    const budget = (this.#budget = new Budget(budgetUsd, info.parallelism));
    this.#bill = new Bill({ prices, budget, memoryMb: stack.memoryMb, driverRequests: store.requests });
    this.#board = new AllowanceBoard(store, `${info.scratch.code}/allowances.json`);
    this.#client = new FunctionClient(stack, info.parallelism);
    this.#invocations = new Invocations({
      client: this.#client,
      board: this.#board,
      budget,
      rates: prices.rates,
      timeoutMs: stack.timeoutMs,
      dataFolder: info.scratch.data,
    });
  }

  /** Also shows, before anything is paid for, that the driver may write to scratch. */
  open(): Promise<void> {
    return this.#board.publish();
  }

  /** Hangs up on whatever is running. */
  close(): Promise<void> {
    this.#client.destroy();
    return this.#board.close();
  }

  get leftovers(): Leftovers {
    return { scratch: this.#options.info.scratch, quietInMs: this.#invocations.quietInMs };
  }

  async launch(task: Task, signal: AbortSignal): Promise<TaskReport> {
    const { store, info } = this.#options;
    const attempt: Attempt = { worker: undefined, coldStart: false, cost: zeroCost() };
    let parcel: Parcel | undefined;
    let result: TaskResult | undefined;
    try {
      if (this.#board.stale) await this.#board.publish();
      parcel = await packParcel(encodeValue(task), store, `${info.scratch.code}/requests/${task.id}`);
      // A task is sent again only when its handler has replied that the allowance was too small.
      while (!result) result = await this.#invoke(task, parcel, attempt, signal);
    } catch (error) {
      result = only(outcomes.ofDriverError(error));
    }
    if (parcel) await this.#discard(parcel);
    this.#bill.chargeDriver(attempt.cost);
    return { ...result, ...attempt };
  }

  async #invoke(
    task: Task,
    parcel: Parcel,
    attempt: Attempt,
    signal: AbortSignal,
  ): Promise<TaskResult | undefined> {
    this.#bill.chargeDriver(attempt.cost);
    const allowance = await this.#budget.grant(this.#needOf(task, attempt), signal);
    if (!allowance) return only(signal.aborted ? { kind: "cancelled" } : outcomes.budgetSpent(this.#budget));
    try {
      if (signal.aborted) return only({ kind: "cancelled" });
      const delivery = await this.#invocations.run(parcel, allowance, signal);
      if (delivery.kind !== "replied") {
        const usage = this.#estimate(task, delivery.seconds, allowance.usd);
        if (delivery.kind !== "refused") this.#bill.chargeInvocation(attempt.cost, usage);
        return only(delivery.outcome);
      }
      const { ending, output, usage, worker, coldStart } = delivery.reply;
      this.#bill.chargeInvocation(attempt.cost, usage, delivery.bytes);
      this.#typicalUsage.set(task.stageId, usage);
      Object.assign(attempt, { worker, coldStart });
      this.#print(task, output);
      if (signal.aborted) return only({ kind: "cancelled" });
      if (ending.kind !== "allowanceSpent") return await this.#resultOf(ending);
      this.#outspentUsd.set(task.stageId, Math.max(allowance.usd, this.#outspentUsd.get(task.stageId) ?? 0));
      return undefined;
    } finally {
      this.#budget.release(allowance);
    }
  }

  #needOf({ stageId }: Task, { cost }: Attempt): Need {
    const { rates } = this.#prices;
    return {
      wantedUsd: Math.max(priceOf(LEAST_WANTED, rates), NEED_GROWTH * (this.#outspentUsd.get(stageId) ?? 0)),
      // What this task has already spent without finishing is not enough a second time.
      futileUsd: cost.usd + priceOf(TOO_LITTLE, rates),
    };
  }

  /** For an invocation that did not say what it used: as much as its stage's last, within its allowance. */
  #estimate({ stageId }: Task, seconds: number, allowanceUsd: number): Usage {
    const usage = { gets: 0, puts: 0, ...this.#typicalUsage.get(stageId), seconds };
    const scale = Math.min(1, allowanceUsd / priceOf(usage, this.#prices.rates));
    return {
      seconds: seconds * scale,
      gets: Math.floor(usage.gets * scale),
      puts: Math.floor(usage.puts * scale),
    };
  }

  async #resultOf(ending: Exclude<Ending, { kind: "allowanceSpent" }>): Promise<TaskResult> {
    const { stack, store } = this.#options;
    switch (ending.kind) {
      case "finished":
        try {
          return decodeValue(await unpackParcel(ending.result, store)) as TaskResult;
        } catch (error) {
          if (error instanceof ObjectMissingError) return only(outcomes.replyLost(error));
          throw error;
        } finally {
          await this.#discard(ending.result);
        }
      case "crashed":
        return only({ kind: "failed", reason: "crashed", error: ending.error, permanent: false });
      case "timedOut":
        return only(outcomes.timedOut(stack));
      case "outOfMemory":
        return only(outcomes.outOfMemory(stack));
      case "cancelled":
        // Nobody asked for this, so the handler found no allowances.
        await this.#board.publish();
        return only(outcomes.scratchDeleted(this.#board.path));
    }
  }

  /** If this fails, the parcel goes with the rest of scratch. */
  async #discard(parcel: Parcel): Promise<void> {
    if ("path" in parcel) await this.#options.store.delete([parcel.path]).catch(() => {});
  }

  #print({ stageId, partitions }: Task, { stdout, stderr, truncated }: TaskOutput): void {
    if (stdout) process.stdout.write(stdout);
    if (stderr) process.stderr.write(stderr);
    if (truncated) {
      this.#options.log(
        `Stage ${stageId}, partition ${partitions[0]!.partition} printed more than is shown.`,
      );
    }
  }
}
