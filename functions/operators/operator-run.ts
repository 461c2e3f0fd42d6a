import type { Batch } from "../../core/codec/frames.ts";
import type { Site } from "../../core/site.ts";
import type { Workspace } from "../memory/workspace.ts";

import { fuse } from "../pipeline/fuse.ts";
import { emit, type Feed, type Outlet } from "../pipeline/sink.ts";

/** One operator at work on one partition. */
export interface OperatorRun {
  readonly site: Site;
  /** One for each parent partition. */
  readonly inputs: readonly Feed[];
  readonly out: Outlet;
  readonly space: Workspace;
}

/** A feed of records that the operator itself spilled. */
export function replay(site: Site, batches: Iterable<Batch>): Feed {
  return async (sink) => {
    const out = fuse([], sink, site);
    for (const batch of batches) await emit(out, batch);
  };
}
