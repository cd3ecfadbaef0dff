import { loadElements, storeElements } from '../../cpu/access.js';
import { isFloat, NUMERIC_DTYPES } from '../../dtype.js';
import type { Elementwise } from '../../kernel/elementwise.js';
import { offsetAt } from '../../kernel/strides.js';
import type { Kernel } from '../../operator-types.js';
import { sumWalks } from './walks.js';

export const cpuSumTo: Kernel<Elementwise<'x'>> = {
  backend: 'cpu',
  dtypes: NUMERIC_DTYPES,
  variant: 'reference',
  run({ inputs: { x }, outputs: { out } }): void {
    const { kept, summed, terms } = sumWalks(x.shape, out.shape);
    const values = loadElements(x);
    const wraps = !isFloat(x.dtype);
    const sums = Float64Array.from({ length: out.size }, (_, index) => {
      const first = offsetAt(kept, index);
      let sum = 0;
      for (let term = 0; term < terms; term++) {
        sum += values[first + offsetAt(summed, term)];
        if (wraps) sum |= 0;
      }
      return sum;
    });
    storeElements(out, sums);
  },
};
