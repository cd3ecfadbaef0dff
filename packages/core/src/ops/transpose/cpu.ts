import { bitsOf } from '../../cpu/access.js';
import { DTYPES } from '../../dtype.js';
import { offsetAt } from '../../kernel/strides.js';
import type { Kernel } from '../../operator-types.js';
import { type TransposeSignature, walkOf } from './signature.js';

export const cpuTranspose: Kernel<TransposeSignature> = {
  backend: 'cpu',
  dtypes: DTYPES,
  variant: 'reference',
  run(call): void {
    const { out } = call.outputs;
    const walk = walkOf(call);
    const [from, to] = [bitsOf(call.inputs.x), bitsOf(out)];
    for (let index = 0; index < out.size; index++) to[index] = from[offsetAt(walk, index)];
  },
};
