let current: TaskContext | undefined;

/** Tells a function which task it is running in. */
export class TaskContext {
  readonly stageId: number;
  readonly partitionId: number;
  /** 0 on the first attempt at the partition. */
  readonly attemptNumber: number;

  /** @internal */
  constructor(stageId: number, partitionId: number, attemptNumber: number) {
    this.stageId = stageId;
    this.partitionId = partitionId;
    this.attemptNumber = attemptNumber;
  }

  /** The running task. Throws on the driver. */
  static get(): TaskContext {
    if (current === undefined) throw new Error("TaskContext.get() works only in a function that a task runs");
    return current;
  }
}

/** A worker runs one task at a time. */
export function enterTask(context: TaskContext | undefined): void {
  current = context;
}
