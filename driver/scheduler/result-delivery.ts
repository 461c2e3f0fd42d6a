import type { PartitionOutput } from "../../core/task.ts";
import type { Command, Failure } from "./messages.ts";
import type { OutputTracker } from "./output-tracker.ts";
import type { ResultStage } from "./stage.ts";

/** Why the results that a stage has just accepted must not reach its job, if there is a reason. */
export function objectionTo(stage: ResultStage, limit: number, tracker: OutputTracker): Failure | undefined {
  if (stage.resultBytes > limit) return { kind: "resultTooLarge", stage, limit };
  return tracker.continuesSeries(stage) ? undefined : { kind: "deliveredResultChanged", stage };
}

export function* deliveries(stage: ResultStage, accepted: readonly PartitionOutput[]): Generator<Command> {
  for (const { partition, output } of accepted) {
    if (output.kind !== "result") continue;
    for (const index of stage.indexes.get(partition)!) {
      yield { kind: "deliver", jobId: stage.jobId, index, frames: output.frames };
    }
  }
}
