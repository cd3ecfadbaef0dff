import type { Context } from '../../../context.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { prefixSum } from '../scan/prefix-sum.js';
import { countShader, DIGIT_BITS, DIGITS, scatterShader, TILE } from './digit-shaders.js';
import type { SortedKeys } from './radix-sort.js';

/** Up to this many tiles a row, each adds up the others' counts itself, which is quicker than a scan's dispatches. */
const FEW_TILES = 128;

/**
 * Sorts on the low `bits`, least significant digit first. A pass counts each tile's digits, then moves its keys. With
 * few tiles a dispatch costs more than its work, so every other pass counts for the next as it moves the keys.
 */
export function sortByDigits(context: Context, keys: Tensor, length: number, bits: number, result: SortedKeys): void {
  const passes = Math.ceil(bits / DIGIT_BITS);
  // Digits are no wider than they need be: fewer buckets make longer runs of stores.
  const digitBits = Math.ceil(bits / passes);
  const [rows, tiles] = [keys.size / length, Math.ceil(length / TILE)];
  const groups = rows * tiles;
  const scans = tiles > FEW_TILES;
  const words = (shape: readonly number[]): Tensor => scratch(context, shape, 'u32');
  const [fresh, derived] = [words([rows, tiles, DIGITS]), words([rows, tiles, DIGITS])];
  const spare = passes > 1 ? { sorted: words(keys.shape), order: words(keys.shape) } : result;
  // The first pass numbers the keys itself, and ignores what is bound as their positions.
  let from: SortedKeys = { sorted: keys, order: keys };
  let isCounted = false;
  for (let pass = 0; pass < passes; pass++) {
    const to = (passes - pass) % 2 === 1 ? result : spare;
    const countsNext: boolean = groups <= FEW_TILES && !isCounted && pass + 1 < passes;
    const shift = pass * digitBits;
    const uniforms = {
      length,
      tiles,
      shift,
      digitBits,
      countsAreRunning: Number(scans),
      countsNext: Number(countsNext),
    };
    if (!isCounted) {
      const bindings = { keys: from.sorted, counts: fresh, nextCounts: derived };
      dispatch(context, countShader(undefined), { bindings, uniforms, groups });
    }
    if (scans) prefixSum(context, fresh, derived, { axis: 1 });
    const [counts, nextCounts] = scans || isCounted ? [derived, fresh] : [fresh, derived];
    const bindings = {
      keys: from.sorted,
      positions: from.order,
      counts,
      nextCounts,
      sorted: to.sorted,
      order: to.order,
    };
    dispatch(context, scatterShader(undefined), { bindings, uniforms, groups });
    [from, isCounted] = [to, countsNext];
  }
}
