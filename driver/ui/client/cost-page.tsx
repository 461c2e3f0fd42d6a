import { formatCount, formatDuration, formatUsd } from "../../units.ts";
import type { CostView, Reply, StageRow } from "../api.ts";
import { linkTo } from "./route.ts";
import { STAGE_COLUMNS } from "./stage-columns.tsx";
import { Card, type Column, Empty, Figures, Heading, Meter, Pager, Table } from "./widgets.tsx";

const BILLED_UNITS = {
  invocations: "Invocations",
  gbSeconds: "GB-seconds",
  gets: "S3 reads",
  puts: "S3 writes",
};

export function CostPage({ view: { total, runMs, stages } }: Reply<CostView>) {
  if (stages.total === 0) return <Empty>No stage has run yet.</Empty>;
  const billed = total.usd > 0;
  const units = (Object.keys(BILLED_UNITS) as (keyof typeof BILLED_UNITS)[]).filter(
    (unit) => total[unit] > 0,
  );
  const amount = (n: number) => formatCount(Math.ceil(n));
  const share = (stage: StageRow) => (billed ? stage.cost.usd / total.usd : stage.totals.runMs / runMs);
  return (
    <>
      <Heading>Cost</Heading>
      <Figures
        figures={{
          Cost: formatUsd(total.usd),
          "Worker time": formatDuration(runMs),
          ...Object.fromEntries(units.map((unit) => [BILLED_UNITS[unit], amount(total[unit])])),
        }}
      />
      <Card title={billed ? "Dearest stage first" : "Busiest stage first"} aside={<Pager {...stages} />}>
        <Table
          rows={stages.rows}
          columns={[
            ...STAGE_COLUMNS,
            {
              title: "Job",
              class: "extra",
              cell: ({ jobId }) => <a href={linkTo("job", jobId)}>Job {jobId}</a>,
            },
            ...units.map((unit): Column<StageRow> => ({
              title: BILLED_UNITS[unit],
              class: "number extra",
              cell: (stage) => amount(stage.cost[unit]),
            })),
            {
              title: "Share",
              class: "extra wide",
              cell: (stage) => <Meter to={share(stage)} tone="plain" />,
            },
            { title: "Worker time", class: "number", cell: (stage) => formatDuration(stage.totals.runMs) },
            billed && { title: "Cost", class: "number", cell: (stage) => formatUsd(stage.cost.usd) },
          ]}
        />
      </Card>
      <p class="muted footnote">
        {billed
          ? "An estimate at list prices for what tasks used, failed attempts included."
          : "Nothing here was billed, so stages are ranked by how long they kept workers busy."}
      </p>
    </>
  );
}
