// For the terms of a reduction over groups of entries, which have an `order` only if they are not stored group by group.
import type { DType } from '@wgops/core';
import { loadElements } from '@wgops/core/kernel';
import type { Indices } from './pattern.js';

/** The input to declare for the order. */
export function orderInput(hasOrder: boolean): Record<string, DType> {
  return hasOrder ? { order: 'u32' } : {};
}

/** WGSL for the entry at `position`. */
export function entryAt(hasOrder: boolean): string {
  return hasOrder ? 'load_order(position)' : 'position';
}

/** For CPU kernels: gives the entry at each position. */
export function entryFinder(order: Indices | undefined): (position: number) => number {
  const entries = order && loadElements(order);
  return (position) => (entries ? entries[position] : position);
}
