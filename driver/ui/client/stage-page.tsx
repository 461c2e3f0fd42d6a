import { formatBytes, formatCount, formatDuration, formatUsd } from "../../units.ts";
import { type Measure, QUANTILES, type Reply, type StageView, type TaskRow } from "../api.ts";
import { operatorTitle } from "./dag.tsx";
import { AdviceNote, FailureNote, ReasonNote } from "./notes.tsx";
import { linkTo, linkWith, queryOf } from "./route.ts";
import { TaskTimeline } from "./task-timeline.tsx";
import { Call, Card, type Column, Empty, Figures, Heading, Pager, StatusBadge, Table } from "./widgets.tsx";

const MEASURE_STYLES: Record<Measure, { title: string; format(value: number): string }> = {
  durationMs: { title: "Time", format: formatDuration },
  runMs: { title: "In the worker", format: formatDuration },
  inputBytes: { title: "Input", format: formatBytes },
  inputRecords: { title: "Records read", format: formatCount },
  shuffleReadBytes: { title: "Shuffle read", format: formatBytes },
  shuffleWriteBytes: { title: "Shuffle write", format: formatBytes },
  outputBytes: { title: "Output", format: formatBytes },
  spilledBytes: { title: "Spilled", format: formatBytes },
  peakMemoryBytes: { title: "Peak memory", format: formatBytes },
};

const QUANTILE_TITLES: Record<number, string> = { 0: "Least", 0.5: "Median", 1: "Most" };

const OUTCOME_NAMES: Partial<Record<TaskRow["outcome"], string>> = {
  fetchFailed: "shuffle lost",
  cacheLost: "cache lost",
  notStarted: "not started",
};

export function StagePage({ view }: Reply<StageView>) {
  const { stage, jobId, operators, failures, reason, timeline, quantiles, tasks } = view;
  const trail = [
    <a href={linkTo("jobs")}>Jobs</a>,
    <a href={linkTo("job", jobId)}>Job {jobId}</a>,
    <span>Stage {stage.id}</span>,
  ];
  return (
    <>
      <Heading trail={trail}>
        <Call {...stage} /> <StatusBadge status={stage.status} />
      </Heading>
      <ol class="operators" aria-label="Operators">
        {operators.map((operator) => (
          <li class={operator.cached ? "cached" : ""} title={operator.callSite}>
            {operatorTitle(operator)}
          </li>
        ))}
      </ol>
      {stage.span ? <StageFigures {...view} /> : <Empty>{whyIdle(view)}</Empty>}
      {failures.map((failure) => (
        <FailureNote {...failure} />
      ))}
      {reason && failures.length === 0 && <ReasonNote title="The stage stopped" text={reason} />}
      {view.advice.map((advice) => (
        <AdviceNote {...advice} />
      ))}
      {timeline && <TaskTimeline {...timeline} />}
      {quantiles.length > 0 && (
        <Card title="Per task">
          <Table
            rows={quantiles}
            columns={[
              { title: "", cell: ({ measure }) => MEASURE_STYLES[measure].title },
              ...QUANTILES.map((fraction, i): Column<(typeof quantiles)[number]> => ({
                title: QUANTILE_TITLES[fraction] ?? `${100 * fraction}%`,
                class: fraction in QUANTILE_TITLES ? "number" : "number extra",
                cell: ({ measure, values }) => MEASURE_STYLES[measure].format(values[i]!),
              })),
            ]}
          />
        </Card>
      )}
      {tasks.total > 0 && (
        <Card title="Tasks" aside={<Pager {...tasks} />}>
          <Table rows={tasks.rows} columns={taskColumns(view)} />
        </Card>
      )}
    </>
  );
}

const whyIdle = ({ stage }: StageView) =>
  stage.status === "skipped"
    ? "The job did not need to run this stage: its output, or something made from it, was already stored."
    : "This stage has not run.";

function StageFigures({ stage, counts, attempts }: StageView) {
  const bytes = (size: number) => size > 0 && formatBytes(size);
  const count = (n: number) => n > 0 && formatCount(n);
  return (
    <Figures
      figures={{
        Time: formatDuration(stage.span!.durationMs),
        Tasks: `${formatCount(stage.done)}/${formatCount(stage.partitions)}`,
        Input: bytes(stage.totals.inputBytes),
        "Shuffle read": bytes(stage.totals.shuffleReadBytes),
        "Shuffle write": bytes(stage.totals.shuffleWriteBytes),
        Output: bytes(stage.totals.outputBytes),
        Spilled: bytes(stage.totals.spilledBytes),
        "Cold starts": count(counts.coldStarts),
        Retries: count(counts.retries),
        Throttled: count(counts.notStarted),
        "Stage attempts": attempts > 1 && formatCount(attempts),
        Cost: stage.cost.usd > 0 && formatUsd(stage.cost.usd),
      }}
    />
  );
}

function taskColumns({ quantiles }: StageView): Column<TaskRow>[] {
  const measures = new Set(quantiles.map(({ measure }) => measure));
  measures.delete("durationMs");
  const sortable = (measure: Measure): Column<TaskRow> => {
    const { title, format } = MEASURE_STYLES[measure];
    const sorted = queryOf().get("sort") === measure;
    return {
      title: (
        <a
          class={sorted ? "sorted" : ""}
          title="Largest first"
          href={linkWith({ sort: sorted ? "" : measure, page: "0" })}
        >
          {title}
        </a>
      ),
      class: measure === "durationMs" ? "number" : "number extra",
      cell: (task) => (task[measure] > 0 ? format(task[measure]) : <span class="faint">–</span>),
    };
  };
  return [
    {
      title: "Partition",
      cell: ({ partition, partitions }) => [
        partition,
        partitions > 1 && <span class="muted"> and {partitions - 1} more</span>,
      ],
    },
    {
      title: "Status",
      cell: ({ outcome }) => <span class={`status ${outcome}`}>{OUTCOME_NAMES[outcome] ?? outcome}</span>,
    },
    { title: "", class: "main", cell: (task) => <TaskRemarks {...task} /> },
    sortable("durationMs"),
    ...[...measures].map(sortable),
    {
      title: "Worker",
      class: "extra muted worker",
      cell: ({ worker }) => <span title={worker}>{worker}</span>,
    },
  ];
}

const TaskRemarks = ({ taskAttempt, speculative, coldStart, message }: TaskRow) => (
  <>
    {speculative ? (
      <span class="tag warn">second copy</span>
    ) : (
      taskAttempt > 0 && <span class="tag warn">retry {taskAttempt}</span>
    )}
    {coldStart && <span class="tag">cold start</span>}
    {message && (
      <span class="message" title={message}>
        {message}
      </span>
    )}
  </>
);
