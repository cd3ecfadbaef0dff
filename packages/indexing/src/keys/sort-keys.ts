import type { Context, Tensor } from '@wgops/core';
import { radixSort } from '@wgops/core/kernel';
import { countOf, NO_KEY, type Selection } from '../selection/selection.js';
import type { Lookup } from './lookup.js';

/** For kernels: sorts `keys` on only the bits that the selection's largest needs. */
export function sortKeys(
  context: Context,
  { keyed }: Selection,
  keys: Tensor,
  into: Lookup = {},
): { sorted: Tensor; order: Tensor } {
  // NO_KEY may then sort out of place. It comes only from an id out of range, which makes the results unreadable.
  const maxKey = Math.min(Math.max(countOf(keyed) - 1, 0), NO_KEY);
  return radixSort(context, keys, { maxKey, sorted: into.sorted, order: into.order });
}
