/** The least largest load over every way to deal `scores` to `ranks` in shares that differ by at most one. */
export function bruteForceLoad(scores: readonly number[], ranks: number): number {
  const fewest = Math.floor(scores.length / ranks);
  const most = Math.ceil(scores.length / ranks);
  const loads = new Array<number>(ranks).fill(0);
  const counts = new Array<number>(ranks).fill(0);
  const deal = (chunk: number): number => {
    if (chunk === scores.length) return Math.min(...counts) < fewest ? Number.POSITIVE_INFINITY : Math.max(...loads);
    let best = Number.POSITIVE_INFINITY;
    // Ranks are interchangeable, so a chunk need only try the first of the empty ones.
    for (let rank = 0; rank < ranks && (rank === 0 || counts[rank - 1] > 0); rank++) {
      if (counts[rank] === most) continue;
      loads[rank] += scores[chunk];
      counts[rank]++;
      best = Math.min(best, deal(chunk + 1));
      loads[rank] -= scores[chunk];
      counts[rank]--;
    }
    return best;
  };
  return deal(0);
}
