/** A module of the user's own, for shipping.test.ts. */
export class PriceBands {
  readonly limits: number[];

  constructor(limits: number[]) {
    this.limits = limits;
  }

  bandOf(price: number): number {
    return this.limits.filter((limit) => price >= limit).length;
  }
}
