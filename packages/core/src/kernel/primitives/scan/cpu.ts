import { loadElements, storeElements } from '../../../cpu/access.js';
import { isFloat } from '../../../dtype.js';
import type { Tensor } from '../../../tensor.js';
import type { Scan } from './scan.js';

export function scanOnCpu(x: Tensor, out: Tensor, { outer, length, inner, exclusive, reverse }: Scan): void {
  const values = x.dtype === 'bool' ? loadElements(x).map(Math.sign) : loadElements(x);
  const wraps = !isFloat(out.dtype);
  const sums = new Float64Array(x.size);
  for (let line = 0; line < outer * inner; line++) {
    const first = Math.floor(line / inner) * length * inner + (line % inner);
    for (let step = 0, sum = 0; step < length; step++) {
      const at = first + (reverse ? length - 1 - step : step) * inner;
      const next = wraps ? (sum + values[at]) | 0 : sum + values[at];
      sums[at] = exclusive ? sum : next;
      sum = next;
    }
  }
  storeElements(out, sums);
}
