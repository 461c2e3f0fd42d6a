import type { OperatorRun } from "./operator-run.ts";

/** Passes on the first `count` records, then stops everything upstream, even an endless generator. */
export async function limit({ inputs, out }: OperatorRun, count: number): Promise<void> {
  const sink = {
    code: { record: "sink.out.add(record); if (--sink.left === 0) throw sink;" },
    out,
    left: count,
    ready: async () => out.ready(),
  };
  try {
    await inputs[0]!(sink);
  } catch (thrown) {
    if (thrown !== sink) throw thrown;
  }
}
