/** The steps that a search may still take. Counted, not timed, so that every machine stops at the same place. */
export interface Budget {
  steps: number;
}

/** The number of ways to choose `size` of `count`. */
export function subsetCount(count: number, size: number): number {
  let ways = 1;
  for (let taken = 0; taken < size; taken++) ways = (ways * (count - taken)) / (taken + 1);
  return ways;
}

/** The sums of all subsets of `size` values, ascending. */
export function subsetSums(values: readonly number[], size: number): Float64Array {
  const sums = new Float64Array(subsetCount(values.length, size));
  let filled = 0;
  const extend = (from: number, left: number, total: number): void => {
    if (left === 0) sums[filled++] = total;
    else for (let at = from; at <= values.length - left; at++) extend(at + 1, left - 1, total + values[at]);
  };
  extend(0, size, 0);
  return sums.sort();
}

/**
 * The indices, descending, of `size` values from `from` on that add up to `total`. Searching again for the one subset
 * that is used costs less than recording the members of them all.
 */
export function findSubset(
  values: readonly number[],
  size: number,
  total: number,
  from: number = 0,
): number[] | undefined {
  if (size === 0) return total === 0 ? [] : undefined;
  for (let at = from; at <= values.length - size; at++) {
    const rest = values[at] <= total ? findSubset(values, size - 1, total - values[at], at + 1) : undefined;
    if (rest) return [...rest, at];
  }
  return undefined;
}

/**
 * Picks one sum from each ascending list so that their difference is as near `gap / 2` as can be, and strictly between
 * 0 and `gap`: the exchange that best evens out two ranks whose loads are `gap` apart.
 */
export function bestExchange(given: Float64Array, taken: Float64Array, gap: number): [number, number] | undefined {
  let best: [number, number] | undefined;
  let bestGap = gap;
  for (let i = 0, j = 0; i < given.length && j < taken.length && bestGap > 1; ) {
    const newGap = gap - 2 * (given[i] - taken[j]);
    if (Math.abs(newGap) < bestGap) {
      bestGap = Math.abs(newGap);
      best = [given[i], taken[j]];
    }
    if (newGap > 0) i++;
    else j++;
  }
  return best;
}
