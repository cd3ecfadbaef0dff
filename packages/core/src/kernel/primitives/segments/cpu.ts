import { loadElements, storeElements } from '../../../cpu/access.js';
import { type DType, isFloat } from '../../../dtype.js';
import { offsetsOnCpu } from './offsets.js';
import type { SegmentFormula, SegmentLayout } from './types.js';

function leastOf(dtype: DType): number {
  return isFloat(dtype) ? Number.NEGATIVE_INFINITY : dtype === 'i32' ? -(2 ** 31) : 0;
}

/** For CPU kernels: what `defineSegmentedReduce` does on a GPU. */
export function reduceSegmentsOnCpu(
  layout: SegmentLayout,
  { combine = 'sum', term, finish = (total) => total }: SegmentFormula,
): void {
  const { width, output } = layout;
  const bounds =
    'keys' in layout
      ? offsetsOnCpu(layout.keys, layout.segments + 1)
      : loadElements(layout.offsets).map((offset) => Math.min(offset >>> 0, layout.positions));
  const segments = bounds.length - 1;
  const add = isFloat(output.dtype) ? (a: number, b: number) => a + b : (a: number, b: number) => (a + b) | 0;
  const [merge, identity] = combine === 'sum' ? [add, 0] : [Math.max, leastOf(output.dtype)];
  const results = Float64Array.from({ length: output.size }, (_, index) => {
    const row = Math.floor(index / width);
    const [outer, segment] = [Math.floor(row / segments), row % segments];
    let total = identity;
    for (let position = bounds[segment]; position < bounds[segment + 1]; position++) {
      total = merge(total, term(outer, segment, position, index % width));
    }
    return finish(total, index, bounds[segment + 1] - bounds[segment]);
  });
  storeElements(output, results);
}
