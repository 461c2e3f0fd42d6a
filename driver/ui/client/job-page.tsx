import { formatBytes, formatCount, formatDuration, formatUsd } from "../../units.ts";
import type { JobView, Reply, StageRow } from "../api.ts";
import { Dag } from "./dag.tsx";
import { AdviceNote, FailureNote, ReasonNote } from "./notes.tsx";
import { linkTo } from "./route.ts";
import { STAGE_COLUMNS } from "./stage-columns.tsx";
import {
  bytesColumn,
  Call,
  Card,
  Figures,
  Heading,
  Meter,
  Pager,
  StatusBadge,
  Table,
  TaskProgress,
} from "./widgets.tsx";

export function JobPage({ view: { job, stages, error, failures, advice } }: Reply<JobView>) {
  const { rows } = stages;
  const fractionAt = (time: number) =>
    Math.min(1, Math.max(0, (time - job.startTime) / Math.max(1, job.durationMs)));
  const when = ({ span, status }: StageRow) =>
    span && (
      <Meter
        from={fractionAt(span.startTime)}
        to={fractionAt(span.startTime + span.durationMs)}
        tone={status}
      />
    );
  return (
    <>
      <Heading trail={[<a href={linkTo("jobs")}>Jobs</a>, <span>Job {job.id}</span>]}>
        <Call {...job} /> <StatusBadge status={job.status} />
      </Heading>
      <Figures
        figures={{
          Time: formatDuration(job.durationMs),
          Stages: formatCount(job.stages),
          "Stages skipped": job.skippedStages > 0 && formatCount(job.skippedStages),
          Tasks: `${formatCount(job.done)}/${formatCount(job.partitions)}`,
          Input: job.inputBytes > 0 && formatBytes(job.inputBytes),
          Shuffled: job.shuffleBytes > 0 && formatBytes(job.shuffleBytes),
          Cost: job.usd > 0 && formatUsd(job.usd),
        }}
      />
      {error ? (
        <ReasonNote
          title={job.status === "failed" ? "The job failed" : "The job was cancelled"}
          text={error.message}
        />
      ) : (
        failures.map((failure) => <FailureNote {...failure} />)
      )}
      <Card title="Graph" aside={<Pager {...stages} />}>
        <Dag stages={rows} />
      </Card>
      {advice.map((item) => (
        <AdviceNote {...item} />
      ))}
      <Card title="Stages" aside={<Pager {...stages} />}>
        <Table
          rows={rows}
          rowClass={(stage) => stage.status}
          columns={[
            ...STAGE_COLUMNS,
            { title: "Status", cell: (stage) => <StatusBadge status={stage.status} /> },
            { title: "Tasks", class: "extra", cell: (stage) => stage.span && <TaskProgress {...stage} /> },
            bytesColumn("Input", rows, (stage) => stage.totals.inputBytes),
            bytesColumn("Shuffle read", rows, (stage) => stage.totals.shuffleReadBytes),
            bytesColumn("Shuffle write", rows, (stage) => stage.totals.shuffleWriteBytes),
            bytesColumn("Output", rows, (stage) => stage.totals.outputBytes),
            job.usd > 0 && {
              title: "Cost",
              class: "number extra",
              cell: (stage) => stage.span && formatUsd(stage.cost.usd),
            },
            { title: "When", class: "extra wide", cell: when },
            { title: "Time", class: "number", cell: ({ span }) => span && formatDuration(span.durationMs) },
          ]}
        />
      </Card>
    </>
  );
}
