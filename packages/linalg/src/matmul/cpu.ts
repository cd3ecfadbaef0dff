import { FLOAT_DTYPES, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import type { MatmulSignature } from './product.js';

export const cpuMatmul: Kernel<MatmulSignature> = {
  backend: 'cpu',
  dtypes: FLOAT_DTYPES,
  variant: 'reference',
  run({ inputs, outputs: { out }, attributes: { count, rows, columns, inner, a, b } }): void {
    const [left, right] = [loadElements(inputs.a), loadElements(inputs.b)];
    const [rowStep, leftStep] = a.transposed ? [1, rows] : [inner, 1];
    const [columnStep, rightStep] = b.transposed ? [inner, 1] : [1, columns];
    const result = new Float64Array(out.size);
    for (let item = 0, at = 0; item < count; item++) {
      for (let row = 0; row < rows; row++) {
        const leftStart = (a.shared ? 0 : item * rows * inner) + row * rowStep;
        for (let column = 0; column < columns; column++) {
          const rightStart = (b.shared ? 0 : item * inner * columns) + column * columnStep;
          let sum = 0;
          for (let k = 0; k < inner; k++) sum += left[leftStart + k * leftStep] * right[rightStart + k * rightStep];
          result[at++] = sum;
        }
      }
    }
    storeElements(out, result);
  },
};
