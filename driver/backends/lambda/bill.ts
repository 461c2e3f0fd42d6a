import { priceOf, type Usage } from "../../../core/lambda-protocol.ts";
import type { RequestCounts } from "../../../core/store/object-store.ts";
import type { Cost } from "../backend.ts";
import type { Budget } from "./budget.ts";
import type { Prices } from "./prices.ts";

/** Prices what a context uses, and charges it to the budget and to a task's report. */
export class Bill {
  readonly #prices: Prices;
  readonly #budget: Budget;
  readonly #memoryGb: number;
  readonly #driverRequests: RequestCounts;
  #driverCharged: RequestCounts = { gets: 0, puts: 0, downloadedBytes: 0 };

  constructor(options: { prices: Prices; budget: Budget; memoryMb: number; driverRequests: RequestCounts }) {
    this.#prices = options.prices;
    this.#budget = options.budget;
    this.#memoryGb = options.memoryMb / 1024;
    this.#driverRequests = options.driverRequests;
  }

  chargeInvocation(cost: Cost, usage: Usage, replyBytes = 0): void {
    cost.invocations++;
    this.#charge(cost, usage, this.#prices.invocation + replyBytes * this.#prices.downloadedByte);
  }

  /** Charges the driver's own use of S3 since the last call. */
  chargeDriver(cost: Cost): void {
    const [before, now] = [this.#driverCharged, { ...this.#driverRequests }];
    this.#driverCharged = now;
    const usage = { seconds: 0, gets: now.gets - before.gets, puts: now.puts - before.puts };
    this.#charge(cost, usage, (now.downloadedBytes - before.downloadedBytes) * this.#prices.downloadedByte);
  }

  #charge(cost: Cost, usage: Usage, otherUsd: number): void {
    const usd = priceOf(usage, this.#prices.rates) + otherUsd;
    this.#budget.spend(usd);
    cost.usd += usd;
    cost.gbSeconds += usage.seconds * this.#memoryGb;
    cost.gets += usage.gets;
    cost.puts += usage.puts;
  }
}
