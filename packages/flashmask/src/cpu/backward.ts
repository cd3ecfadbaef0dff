import { FLOAT_DTYPES, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import { type BackwardSignature, dimensionsOf } from '../attention/signatures.js';
import { addRow, dot, forEachRow } from './rows.js';

export const cpuBackward: Kernel<BackwardSignature> = {
  backend: 'cpu',
  dtypes: FLOAT_DTYPES,
  variant: 'reference',
  run({ inputs, outputs, attributes }): void {
    const { keyLength, queryHeads, headSize, valueSize } = dimensionsOf(inputs);
    const [q, k, v, dOut] = [inputs.q, inputs.k, inputs.v, inputs.dOut].map(loadElements);
    const [dLse, weights, difference] = [inputs.dLse, inputs.weights, inputs.difference].map(
      (x) => x && loadElements(x),
    );
    const { part = 0 } = attributes;
    const [dq, dk, dv, dSink] = [q.length, k.length, v.length, queryHeads].map((length) => new Float64Array(length));
    const dBias = new Float64Array(outputs.dBias?.size ?? 0);
    const dp = new Float64Array(keyLength);
    // The forward's `out` and `lse` were rounded, so this takes the softmax again.
    forEachRow(inputs, attributes, (row) => {
      const { head, index, lseIndex, count, keys, biasIndices, capSlopes, probabilities, sinkWeight, keep } = row;
      if (row.rowMax === Number.NEGATIVE_INFINITY) return;
      // The other part of the keys, if there is one, takes `rest` of the row's weight and moves its `out`.
      const [weight, rest] = weights ? [weights[2 * index + part], weights[2 * index + 1 - part]] : [1, 0];
      const gap = difference && rest !== 0 ? (part ? -rest : rest) * dot(dOut, index, difference, index, valueSize) : 0;
      let delta = -(dLse?.[lseIndex] ?? 0) - gap;
      for (let at = 0; at < count; at++) {
        dp[at] = keep[at] * dot(dOut, index, v, keys[at], valueSize);
        delta += probabilities[at] * dp[at];
      }
      dSink[head] -= weight * sinkWeight * delta;
      for (let at = 0; at < count; at++) {
        const dLogit = weight * probabilities[at] * (dp[at] - delta);
        if (outputs.dBias) dBias[biasIndices[at]] += dLogit;
        const ds = attributes.scale * capSlopes[at] * dLogit;
        addRow(dq, index, ds, k, keys[at], headSize);
        addRow(dk, keys[at], ds, q, index, headSize);
        addRow(dv, keys[at], weight * probabilities[at] * keep[at], dOut, index, valueSize);
      }
    });
    for (const [name, values] of Object.entries({ dq, dk, dv, dSink, dBias })) {
      const output = outputs[name as keyof typeof outputs];
      if (output) storeElements(output, values);
    }
  },
};
