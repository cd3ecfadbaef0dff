import { FLOAT_DTYPES, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import type { ForwardSignature } from '../attention/signatures.js';
import { addRow, forEachRow } from './rows.js';

/** Stores `out`, and if it is wanted `outLow`. */
export function storeOut({ out, outLow }: ForwardSignature['outputs'], values: Float64Array): void {
  storeElements(out, values);
  if (!outLow) return;
  const rounded = loadElements(out);
  const residuals = values.map((value, at) => value - rounded[at]);
  storeElements(outLow, residuals);
}

export const cpuForward: Kernel<ForwardSignature> = {
  backend: 'cpu',
  dtypes: FLOAT_DTYPES,
  variant: 'reference',
  run({ inputs, outputs, attributes }): void {
    const valueSize = inputs.v.shape[3];
    const v = loadElements(inputs.v);
    const out = new Float64Array(outputs.out.size);
    const [lses, logSums] = [0, 1].map(() => new Float64Array(outputs.lse.size));
    forEachRow(inputs, attributes, ({ index, lseIndex, count, keys, probabilities, rowMax, logSum, keep }) => {
      lses[lseIndex] = outputs.logSum ? rowMax : rowMax + logSum;
      logSums[lseIndex] = logSum;
      for (let at = 0; at < count; at++) addRow(out, index, keep[at] * probabilities[at], v, keys[at], valueSize);
    });
    storeOut(outputs, out);
    storeElements(outputs.lse, lses);
    if (outputs.logSum) storeElements(outputs.logSum, logSums);
  },
};
