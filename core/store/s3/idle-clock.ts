/**
 * A clock that runs only while this thread waits. By the wall clock, every request would look slow to a task
 * that computes for seconds without letting the event loop turn.
 */
export const idleMs = () => performance.nodeTiming.idleTime;

/** Calls back once the thread has waited for `limitMs()`, which may grow meanwhile. Returns a way to cancel. */
export function afterIdle(limitMs: () => number, callback: () => void): () => void {
  const started = idleMs();
  let timer = setTimeout(function check() {
    const remainingMs = started + limitMs() - idleMs();
    if (remainingMs > 0) timer = setTimeout(check, remainingMs);
    else callback();
  }, limitMs());
  return () => clearTimeout(timer);
}
