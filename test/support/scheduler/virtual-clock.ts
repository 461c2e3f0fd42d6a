interface Appointment {
  readonly time: number;
  readonly order: number;
  action: (() => void) | undefined;
}

const isBefore = (a: Appointment, b: Appointment) => (a.time - b.time || a.order - b.order) < 0;

/** Runs actions in order of time, without waiting. */
export class VirtualClock {
  now = 0;
  readonly #heap: Appointment[] = [];
  #count = 0;

  /** Returns a function that cancels the action. */
  after(delayMs: number, action: () => void): () => void {
    const appointment: Appointment = { time: this.now + delayMs, order: this.#count++, action };
    const heap = this.#heap;
    let i = heap.length;
    for (; i > 0 && isBefore(appointment, heap[(i - 1) >> 1]); i = (i - 1) >> 1) heap[i] = heap[(i - 1) >> 1];
    heap[i] = appointment;
    return () => void (appointment.action = undefined);
  }

  /** Runs everything that falls due in this time, or by default until nothing is left. */
  advance(ms = Infinity): void {
    const end = this.now + ms;
    while (this.#heap.length > 0 && this.#heap[0].time <= end) {
      const { time, action } = this.#takeFirst();
      if (!action) continue;
      this.now = time;
      action();
    }
    if (end < Infinity) this.now = end;
  }

  #takeFirst(): Appointment {
    const heap = this.#heap;
    const [first, last] = [heap[0], heap.pop()!];
    if (first === last) return first;
    let i = 0;
    for (let child = 1; child < heap.length; child = 2 * i + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (!isBefore(heap[child], last)) break;
      heap[i] = heap[child];
      i = child;
    }
    heap[i] = last;
    return first;
  }
}
