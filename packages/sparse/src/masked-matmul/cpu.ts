import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import type { MaskedMatmulSignature } from '../signatures.js';

export function sddmmOnCpu({
  inputs,
  outputs: { out },
  attributes: { depth },
}: KernelCall<MaskedMatmulSignature>): void {
  const [left, right, rows, columns] = [inputs.left, inputs.right, inputs.rows, inputs.columns].map(loadElements);
  const products = new Float64Array(out.size).map((_, entry) => {
    let sum = 0;
    for (let at = 0; at < depth; at++) sum += left[rows[entry] * depth + at] * right[columns[entry] * depth + at];
    return sum;
  });
  storeElements(out, products);
}
