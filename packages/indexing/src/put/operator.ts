import type { Tensor } from '@wgops/core';
import { DTYPES, kernelPair, sumToShape } from '@wgops/core/internal';
import { Operator, sumToOperator } from '@wgops/core/kernel';
import { get, indexGetOperator } from '../get/operator.js';
import { lastKeys } from '../keys/keys.js';
import { type Indexing, type IndexingSignature, LOOKUP_INPUTS, type Lookup, runForGradient } from '../keys/lookup.js';
import { cpuPut } from './cpu.js';
import { gpuPut } from './webgpu.js';

/** Gives `x` with `values` in place of the selected elements. Of the positions with one key, the last wins. */
export const indexPutOperator: Operator<IndexingSignature> = /* @__PURE__ */ new Operator({
  name: 'indexPut',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuPut, cpuPut, { inPlace: true }),
  gradient: {
    uses: () => [indexGetOperator, indexPutOperator, sumToOperator],
    saves: LOOKUP_INPUTS,
    backward({ cotangents, saved, wanted, attributes: { caller, selection, distinct } }): IndexingSignature['inputs'] {
      const cotangent = cotangents.out as Tensor;
      // A value that was overwritten had no effect. Without its key it reads a zero.
      const winners = distinct ? saved : lastKeys(caller, cotangent.context, selection, saved);
      const indexing = { caller, selection, distinct: true };
      return {
        x: wanted.x && put({ x: cotangent }, winners, indexing),
        values: wanted.values && sumToShape(get(cotangent, winners, indexing), wanted.values.shape),
      };
    },
  },
});

/** For gradients: one call of the operator, in which the other of `x` and `values` is zeros. */
export function put(given: { x: Tensor } | { values: Tensor }, lookup: Lookup, attributes: Indexing): Tensor {
  return runForGradient(indexPutOperator, { ...given, ...lookup }, attributes, attributes.selection.source);
}
