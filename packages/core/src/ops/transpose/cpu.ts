import { bitsOf } from '../../cpu/access.js';
import { offsetAt } from '../../kernel/strides.js';
import type { KernelCall } from '../../operator-types.js';
import { type TransposeSignature, walkOf } from './signature.js';

export function cpuTranspose(call: KernelCall<TransposeSignature>): void {
  const { out } = call.outputs;
  const walk = walkOf(call);
  const [from, to] = [bitsOf(call.inputs.x), bitsOf(out)];
  for (let index = 0; index < out.size; index++) to[index] = from[offsetAt(walk, index)];
}
