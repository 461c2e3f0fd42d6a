import { useEffect, useState } from "preact/hooks";
import type { Reply } from "../api.ts";

const POLL_MS = 1000;
/** The driver answers between scheduling tasks, so a view that is slow to make is asked for less often. */
const PAUSE_PER_MS_WAITED = 40;
const MAX_PAUSE_MS = 10_000;

export interface Fetched {
  /** The route that `reply` answers. The last page stays up until the next has arrived. */
  readonly route: string;
  readonly reply?: Reply<unknown>;
  readonly refusal?: string;
  readonly offline?: boolean;
}

/** Keeps a route's view up to date while the page is visible. */
export function useReply(route: string): Fetched {
  const [fetched, setFetched] = useState<Fetched>({ route });
  useEffect(() => {
    const left = new AbortController();
    void poll(route, left.signal, setFetched);
    return () => left.abort();
  }, [route]);
  return fetched;
}

async function poll(route: string, signal: AbortSignal, update: (next: (last: Fetched) => Fetched) => void) {
  let shown: string | undefined;
  while (!signal.aborted) {
    const started = performance.now();
    try {
      if (shown === undefined || !document.hidden) {
        const response = await fetch(`api/${route}`, { signal });
        const body = await response.text();
        if (body !== shown)
          update(() => (response.ok ? { route, reply: JSON.parse(body) } : { route, refusal: body }));
        shown = body;
      }
    } catch {
      if (signal.aborted) return;
      shown = undefined;
      update((last) => ({ ...last, offline: true }));
    }
    const pause = Math.min(MAX_PAUSE_MS, PAUSE_PER_MS_WAITED * (performance.now() - started));
    await new Promise((resolve) => setTimeout(resolve, Math.max(POLL_MS, pause)));
  }
}
