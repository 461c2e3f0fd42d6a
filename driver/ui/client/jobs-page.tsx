import { formatCount, formatDuration, formatUsd, plural } from "../../units.ts";
import type { JobsView, Reply } from "../api.ts";
import { ADVICE_TITLES } from "./notes.tsx";
import { linkTo } from "./route.ts";
import {
  bytesColumn,
  Call,
  Card,
  Empty,
  Figures,
  Heading,
  Pager,
  StatusBadge,
  Table,
  TaskProgress,
} from "./widgets.tsx";

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export function JobsPage({ view }: Reply<JobsView>) {
  const { jobs, usd, forgottenJobs } = view;
  if (jobs.total === 0)
    return <Empty>No job has run yet. An action, such as count() or collect(), starts one.</Empty>;
  const forgotten = forgottenJobs > 0 && (
    <span class="muted">{plural(forgottenJobs, "older job")} no longer held</span>
  );
  return (
    <>
      <Heading>Jobs</Heading>
      <Figures
        figures={{
          Jobs: formatCount(jobs.total),
          Stages: formatCount(view.stages),
          "Stages skipped": formatCount(view.skippedStages),
          "Tasks done": formatCount(view.tasks),
          Cost: usd > 0 && formatUsd(usd),
        }}
      />
      <Card title="Newest first" aside={[forgotten, <Pager {...jobs} />]}>
        <Table
          rows={jobs.rows}
          columns={[
            { title: "Job", class: "muted", cell: (job) => job.id },
            {
              title: "Action",
              class: "main",
              cell: (job) => (
                <a href={linkTo("job", job.id)}>
                  <Call {...job} />
                  {job.advice.map((kind) => (
                    <span class="tag warn">{ADVICE_TITLES[kind]}</span>
                  ))}
                </a>
              ),
            },
            { title: "Status", cell: (job) => <StatusBadge status={job.status} /> },
            {
              title: "Stages",
              class: "extra",
              cell: (job) => [
                job.stages,
                job.skippedStages > 0 && <span class="muted"> ({job.skippedStages} skipped)</span>,
              ],
            },
            { title: "Tasks", class: "extra", cell: (job) => <TaskProgress {...job} /> },
            bytesColumn("Input", jobs.rows, (job) => job.inputBytes),
            bytesColumn("Shuffled", jobs.rows, (job) => job.shuffleBytes),
            usd > 0 && { title: "Cost", class: "number extra", cell: (job) => formatUsd(job.usd) },
            { title: "Started", class: "number extra muted", cell: (job) => clock.format(job.startTime) },
            { title: "Time", class: "number", cell: (job) => formatDuration(job.durationMs) },
          ]}
        />
      </Card>
    </>
  );
}
