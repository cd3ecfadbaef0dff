import { FLOAT_DTYPES, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import type { ForwardSignature } from '../attention/signatures.js';
import { addRow, forEachRow } from './rows.js';

export const cpuForward: Kernel<ForwardSignature> = {
  backend: 'cpu',
  dtypes: FLOAT_DTYPES,
  variant: 'reference',
  run({ inputs, outputs, attributes }): void {
    const valueSize = inputs.v.shape[3];
    const v = loadElements(inputs.v);
    const sinks = inputs.sink && loadElements(inputs.sink);
    const out = new Float64Array(outputs.out.size);
    const lse = new Float64Array(outputs.lse.size).fill(Number.NEGATIVE_INFINITY);
    forEachRow(inputs, attributes, ({ head, index, lseIndex, count, keys, scores, keep }) => {
      const sink = sinks?.[head] ?? Number.NEGATIVE_INFINITY;
      const visible = scores.subarray(0, count);
      const top = visible.reduce((most, score) => Math.max(most, score), sink);
      if (top === Number.NEGATIVE_INFINITY) return;
      // A sink of +∞ takes all the weight, where its difference from itself would be NaN.
      const sinkWeight = sink === top ? 1 : Math.exp(sink - top);
      const sum = visible.reduce((total, score) => total + Math.exp(score - top), sinkWeight);
      lse[lseIndex] = top + Math.log(sum);
      for (let at = 0; at < count; at++) {
        addRow(out, index, (keep[at] * Math.exp(scores[at] - top)) / sum, v, keys[at], valueSize);
      }
    });
    storeElements(outputs.out, out);
    storeElements(outputs.lse, lse);
  },
};
