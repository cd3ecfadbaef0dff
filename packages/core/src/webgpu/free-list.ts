/** What a free list needs to know of a buffer. */
interface Entry {
  /** Counts up as buffers are created. */
  readonly id: number;
  /** The number of the last batch that uses it. */
  readonly lastBatch: number;
}

/** Adds to a binary min-heap on `id`. */
function push<T extends Entry>(heap: T[], entry: T): void {
  let at = heap.length;
  for (; at > 0 && heap[(at - 1) >> 1].id > entry.id; at = (at - 1) >> 1) heap[at] = heap[(at - 1) >> 1];
  heap[at] = entry;
}

function popLeast<T extends Entry>(heap: T[]): T | undefined {
  const last = heap.pop();
  if (!last || heap.length === 0) return last;
  const least = heap[0];
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && heap[child + 1].id < heap[child].id) child++;
    if (heap[child].id > last.id) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = last;
  return least;
}

/**
 * The idle buffers of one size. The oldest is taken first, so each step of a loop gets the same buffers for the same
 * purposes, in whatever order the step before freed them, and finds its bind groups made.
 */
export class FreeList<T extends Entry> {
  /** Two heaps: the buffers that `batch` uses, and the rest. An upload overtakes that batch, so it takes from the rest. */
  private readonly queued: T[] = [];
  private submitted: T[] = [];
  private batch = 0;

  /** @param batch The batch being gathered. */
  add(entry: T, batch: number): void {
    this.advanceTo(batch);
    push(entry.lastBatch === batch ? this.queued : this.submitted, entry);
  }

  /** The oldest buffer. With `overtakes`, the oldest that `batch` does not use. */
  take(batch: number, overtakes: boolean): T | undefined {
    this.advanceTo(batch);
    const { queued, submitted } = this;
    const isQueuedOlder = queued.length > 0 && (submitted.length === 0 || queued[0].id < submitted[0].id);
    return popLeast(isQueuedOlder && !overtakes ? queued : submitted);
  }

  /** One of the newer buffers, which are the least used. */
  takeSpare(): T | undefined {
    return this.submitted.pop() ?? this.queued.pop();
  }

  /** Removes the buffers that pass `test`, and gives them. */
  takeAll(test: (entry: T) => boolean): T[] {
    const entries = [...this.submitted, ...this.queued.splice(0)];
    this.submitted = [];
    const taken: T[] = [];
    for (const entry of entries) {
      if (test(entry)) taken.push(entry);
      else this.add(entry, this.batch);
    }
    return taken;
  }

  private advanceTo(batch: number): void {
    if (batch === this.batch) return;
    this.batch = batch;
    while (this.queued.length > 0) push(this.submitted, this.queued.pop() as T);
  }
}
