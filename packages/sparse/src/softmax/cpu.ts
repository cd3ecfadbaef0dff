import { type KernelCall, loadElements, reduceSegmentsOnCpu, storeElements } from '@wgops/core/kernel';
import type { SoftmaxGradientSignature, SoftmaxSignature, SumRepeatsSignature } from '../signatures.js';

export function sumRepeatsOnCpu({ inputs, outputs: { out } }: KernelCall<SumRepeatsSignature>): void {
  const [x, order] = [inputs.x, inputs.order].map(loadElements);
  reduceSegmentsOnCpu(
    { keys: inputs.keys, segments: out.size, width: 1, output: out },
    {
      term: (_outer, _entry, position) => x[order[position]],
      finish: (total, _entry, count) => (count > 0 ? total : Number.NEGATIVE_INFINITY),
    },
  );
}

export function softmaxOnCpu({ inputs, outputs: { out } }: KernelCall<SoftmaxSignature>): void {
  const [x, rows] = [inputs.x, inputs.rows].map(loadElements);
  const rowMax = new Float64Array(inputs.offsets.size - 1).fill(Number.NEGATIVE_INFINITY);
  const rowSum = new Float64Array(rowMax.length);
  for (const [entry, row] of rows.entries()) rowMax[row] = Math.max(rowMax[row], x[entry]);
  const exps = Float64Array.from(rows, (row, entry) => Math.exp(x[entry] - rowMax[row]));
  for (const [entry, row] of rows.entries()) rowSum[row] += exps[entry];
  storeElements(
    out,
    exps.map((exp, entry) => exp / rowSum[rows[entry]]),
  );
}

export function backwardOnCpu({ inputs, outputs: { out } }: KernelCall<SoftmaxGradientSignature>): void {
  const [scale, rows] = [inputs.scale, inputs.rows].map(loadElements);
  const [value, left, right] = [inputs.value, inputs.left, inputs.right].map((term) => term && loadElements(term));
  const delta = new Float64Array(inputs.offsets.size - 1);
  if (left && right) for (const [entry, row] of rows.entries()) delta[row] += left[entry] * right[entry];
  storeElements(
    out,
    Float64Array.from(rows, (row, entry) => scale[entry] * ((value?.[entry] ?? 0) - delta[row])),
  );
}
