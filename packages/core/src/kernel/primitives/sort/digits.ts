import type { Context } from '../../../context.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { prefixSum } from '../scan/prefix-sum.js';
import { countShader, DIGIT_BITS, DIGITS, scatterShader } from './digit-shaders.js';
import type { SortedKeys } from './radix-sort.js';

export const SORT_TILING = {
  /** A tile is this many keys for each thread. */
  keysPerThread: 8,
  /** Up to this many tiles a row, each adds up the others' counts itself, which is quicker than a scan's dispatches. */
  fewTiles: 128,
  staged: true,
};

/** Sorts on the low `bits`, least significant digit first. A pass counts each tile's digits, then moves its keys. */
export function sortByDigits(context: Context, keys: Tensor, length: number, bits: number, result: SortedKeys): void {
  const { keysPerThread, fewTiles, staged } = SORT_TILING;
  const passes = Math.ceil(bits / DIGIT_BITS);
  // Digits are no wider than they need be: fewer buckets make longer runs of stores.
  const digitBits = Math.ceil(bits / passes);
  const [rows, tiles] = [keys.size / length, Math.ceil(length / (keysPerThread * DIGITS))];
  const words = (shape: readonly number[]): Tensor => scratch(context, shape, 'u32');
  const counts = words([rows, tiles, DIGITS]);
  const runningCounts = tiles > fewTiles ? words(counts.shape) : undefined;
  const spare = passes > 1 ? { sorted: words(keys.shape), order: words(keys.shape) } : result;
  const groups = rows * tiles;
  let from: { sorted: Tensor; order?: Tensor } = { sorted: keys };
  for (let pass = 0; pass < passes; pass++) {
    const to = (passes - pass) % 2 === 1 ? result : spare;
    const uniforms = { length, tiles, shift: pass * digitBits, mask: 2 ** digitBits - 1 };
    dispatch(context, countShader({ keysPerThread }), { bindings: { keys: from.sorted, counts }, uniforms, groups });
    if (runningCounts) prefixSum(context, counts, runningCounts, { axis: 1 });
    dispatch(context, scatterShader({ keysPerThread, staged }), {
      // The first pass numbers the keys itself, and ignores what is bound as their positions.
      bindings: { keys: from.sorted, positions: from.order ?? keys, counts: runningCounts ?? counts, ...to },
      uniforms: { ...uniforms, countsAreRunning: Number(runningCounts !== undefined) },
      groups,
    });
    from = to;
  }
}
