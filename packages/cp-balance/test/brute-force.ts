/** The least largest load over every way to deal `scores` to `ranks` in shares that differ by at most one. */
export function bruteForceLoad(scores: readonly number[], ranks: number): number {
  const fewest = Math.floor(scores.length / ranks);
  const most = Math.ceil(scores.length / ranks);
  const loads = new Array<number>(ranks).fill(0);
  const counts = new Array<number>(ranks).fill(0);
  let best = Number.POSITIVE_INFINITY;
  const deal = (chunk: number): void => {
    if (chunk === scores.length) {
      if (Math.min(...counts) >= fewest) best = Math.min(best, Math.max(...loads));
      return;
    }
    // Ranks are interchangeable, so a chunk need only try the first of the empty ones.
    for (let rank = 0; rank < ranks && (rank === 0 || counts[rank - 1] > 0); rank++) {
      if (counts[rank] === most || loads[rank] + scores[chunk] >= best) continue;
      loads[rank] += scores[chunk];
      counts[rank]++;
      deal(chunk + 1);
      loads[rank] -= scores[chunk];
      counts[rank]--;
    }
  };
  deal(0);
  return best;
}
