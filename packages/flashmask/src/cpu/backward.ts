import { FLOAT_DTYPES, type Kernel, loadElements, storeElements } from '@wgops/core/kernel';
import { type BackwardSignature, dimensionsOf } from '../attention/signatures.js';
import { addRow, dot, forEachRow } from './rows.js';

export const cpuBackward: Kernel<BackwardSignature> = {
  backend: 'cpu',
  dtypes: FLOAT_DTYPES,
  variant: 'reference',
  run({ inputs, outputs, attributes }): void {
    const { queryHeads, headSize, valueSize } = dimensionsOf(inputs);
    const [q, k, v, out, lse, dOut] = [inputs.q, inputs.k, inputs.v, inputs.out, inputs.lse, inputs.dOut].map(
      loadElements,
    );
    const [sinks, dLse] = [inputs.sink, inputs.dLse].map((tensor) => tensor && loadElements(tensor));
    const [dq, dk, dv, dSink] = [q.length, k.length, v.length, queryHeads].map((length) => new Float64Array(length));
    forEachRow(inputs, attributes, ({ head, index, lseIndex, count, keys, scores, keep }) => {
      if (lse[lseIndex] === Number.NEGATIVE_INFINITY) return;
      // lse was rounded to f32, which for a huge score can leave it below that score.
      const weightOf = (score: number): number => (score >= lse[lseIndex] ? 1 : Math.exp(score - lse[lseIndex]));
      const delta = dot(dOut, index, out, index, valueSize) - (dLse?.[lseIndex] ?? 0);
      if (sinks) dSink[head] -= weightOf(sinks[head]) * delta;
      for (let at = 0; at < count; at++) {
        const p = weightOf(scores[at]);
        const ds = attributes.scale * p * (keep[at] * dot(dOut, index, v, keys[at], valueSize) - delta);
        addRow(dq, index, ds, k, keys[at], headSize);
        addRow(dk, keys[at], ds, q, index, headSize);
        addRow(dv, keys[at], p * keep[at], dOut, index, valueSize);
      }
    });
    for (const [name, values] of Object.entries({ dq, dk, dv, dSink })) {
      const output = outputs[name as keyof typeof outputs];
      if (output) storeElements(output, values);
    }
  },
};
