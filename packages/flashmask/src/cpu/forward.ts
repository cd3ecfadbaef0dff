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
    const out = new Float64Array(outputs.out.size);
    const lses = new Float64Array(outputs.lse.size);
    forEachRow(inputs, attributes, ({ index, lseIndex, count, keys, probabilities, lse, keep }) => {
      lses[lseIndex] = lse;
      for (let at = 0; at < count; at++) addRow(out, index, keep[at] * probabilities[at], v, keys[at], valueSize);
    });
    storeElements(outputs.out, out);
    storeElements(outputs.lse, lses);
    if (!outputs.outLow) return;
    const rounded = loadElements(outputs.out);
    storeElements(
      outputs.outLow,
      out.map((value, at) => value - rounded[at]),
    );
  },
};
