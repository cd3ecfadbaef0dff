/** Chunks in a fixed order, from which some have been taken. Every query passes over those. */
export class Stock {
  readonly #chunks: readonly number[];
  /** Where each chunk stands in the order. */
  readonly #places: Int32Array;
  /** A ring of the places that are left. */
  readonly #next: Int32Array;
  readonly #previous: Int32Array;
  /** A segment tree over the places, of the least score that is left. Node `n` has the children `2n` and `2n + 1`. */
  readonly #least: Float64Array;
  readonly #leaves: number;

  /** `chunks` holds every chunk once. */
  constructor(scores: readonly number[], chunks: readonly number[]) {
    const count = chunks.length;
    this.#chunks = chunks;
    this.#places = new Int32Array(count);
    this.#next = Int32Array.from(chunks, (_, place) => (place + 1) % count);
    this.#previous = Int32Array.from(chunks, (_, place) => (place + count - 1) % count);
    this.#leaves = 1 << (32 - Math.clz32(count));
    this.#least = new Float64Array(2 * this.#leaves).fill(Infinity);
    for (const [place, chunk] of chunks.entries()) {
      this.#places[chunk] = place;
      this.#least[this.#leaves + place] = scores[chunk];
    }
    for (let node = this.#leaves - 1; node > 0; node--) this.#update(node);
  }

  take(chunk: number): void {
    const place = this.#places[chunk];
    this.#next[this.#previous[place]] = this.#next[place];
    this.#previous[this.#next[place]] = this.#previous[place];
    this.#least[this.#leaves + place] = Infinity;
    for (let node = (this.#leaves + place) >> 1; node > 0; node >>= 1) this.#update(node);
  }

  /** The first chunk of the least score. */
  lightest(): number {
    let node = 1;
    while (node < this.#leaves) node = this.#least[2 * node] === this.#least[node] ? 2 * node : 2 * node + 1;
    return this.#chunks[node - this.#leaves];
  }

  /** `count` chunks from `first` on, going round at the end. */
  from(first: number, count: number): number[] {
    const chunks: number[] = [];
    for (let place = this.#places[first]; chunks.length < count; place = this.#next[place]) {
      chunks.push(this.#chunks[place]);
    }
    return chunks;
  }

  /** The last chunk before the place `end` whose score is at most `most`, which must be finite; or else -1. */
  lastUpTo(most: number, end: number = this.#chunks.length): number {
    // Climb until a left sibling has such a score, and then descend as far to the right as can be.
    let node = this.#leaves + end;
    while (node > 1 && (node % 2 === 0 || this.#least[node - 1] > most)) node >>= 1;
    if (node === 1) return -1;
    for (node--; node < this.#leaves; ) node = this.#least[2 * node + 1] <= most ? 2 * node + 1 : 2 * node;
    return this.#chunks[node - this.#leaves];
  }

  #update(node: number): void {
    this.#least[node] = Math.min(this.#least[2 * node], this.#least[2 * node + 1]);
  }
}
