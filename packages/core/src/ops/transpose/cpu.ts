import { DTYPES, isHalf } from '../../dtype.js';
import { offsetAt } from '../../kernel/strides.js';
import type { Kernel } from '../../operator-types.js';
import { memoryOf } from '../../tensor.js';
import { type TransposeSignature, walkOf } from './signature.js';

export const cpuTranspose: Kernel<TransposeSignature> = {
  backend: 'cpu',
  dtypes: DTYPES,
  variant: 'reference',
  run(call): void {
    const { out } = call.outputs;
    const walk = walkOf(call);
    const [from, to] = [call.inputs.x, out].map((tensor) => {
      const words = memoryOf<Uint32Array>(tensor);
      return isHalf(out.dtype) ? new Uint16Array(words.buffer, words.byteOffset, out.size) : words;
    });
    for (let index = 0; index < out.size; index++) to[index] = from[offsetAt(walk, index)];
  },
};
