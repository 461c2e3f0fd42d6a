import type { TaskError, TaskOutcome } from "../../core/task.ts";
import type { TaskReport } from "../backends/backend.ts";
import type { ErrorInfo, TaskEnd, TaskStart } from "../events.ts";
import type { Launch } from "./messages.ts";

type RestoreError = (error: TaskError) => Error;

export function taskStartEvent({ jobId, task, speculative }: Launch, time: number): TaskStart {
  const { id: taskId, stageId, stageAttempt, taskAttempt } = task;
  const partitions = task.partitions.map(({ partition }) => partition);
  return {
    kind: "taskStart",
    time,
    jobId,
    stageId,
    stageAttempt,
    taskId,
    taskAttempt,
    partitions,
    speculative,
  };
}

export function taskEndEvent(
  start: TaskStart,
  report: TaskReport,
  accepted: boolean,
  restore: RestoreError,
): TaskEnd {
  const { outcome, metrics, worker, coldStart, cost } = report;
  // Spreading `start` here would take V8 longer than all the rest of a task's scheduling.
  return {
    kind: "taskEnd",
    time: Date.now(),
    jobId: start.jobId,
    stageId: start.stageId,
    stageAttempt: start.stageAttempt,
    taskId: start.taskId,
    taskAttempt: start.taskAttempt,
    partitions: start.partitions,
    speculative: start.speculative,
    startTime: start.time,
    outcome: outcome.kind,
    accepted,
    reason: outcome.kind === "failed" ? outcome.reason : undefined,
    error: errorOf(outcome, restore),
    metrics,
    worker,
    coldStart,
    cost,
  };
}

function errorOf(outcome: TaskOutcome, restore: RestoreError): ErrorInfo | undefined {
  switch (outcome.kind) {
    case "succeeded":
    case "cancelled":
      return undefined;
    case "failed": {
      const { name, message, input } = outcome.error;
      return { name, message, stack: restore(outcome.error).stack, input };
    }
    case "fetchFailed":
    case "cacheLost":
      return { name: "LostInput", message: `${outcome.path} is missing or corrupt` };
    case "notStarted":
      return { name: "NotStarted", message: outcome.message };
  }
}
