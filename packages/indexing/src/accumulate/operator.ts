import type { Tensor } from '@wgops/core';
import { DTYPES, isFloat, kernelPair, sumToShape } from '@wgops/core/internal';
import { type KernelCall, Operator, sumToOperator } from '@wgops/core/kernel';
import { get, indexGetOperator } from '../get/operator.js';
import { type Indexing, type IndexingSignature, LOOKUP_INPUTS, type Lookup, runForGradient } from '../keys/lookup.js';
import { updateOnCpu } from '../put/cpu.js';
import { indexPutOperator, put } from '../put/operator.js';
import { select } from '../selection/numpy.js';
import { gpuAccumulate } from './webgpu.js';

function cpuAccumulate(call: KernelCall<IndexingSignature>): void {
  const { dtype } = call.outputs.out;
  if (dtype === 'bool') updateOnCpu(call, Math.max);
  else updateOnCpu(call, isFloat(dtype) ? (sum, value) => sum + value : (sum, value) => (sum + value) | 0);
}

function withoutRow(caller: string, x: Tensor, row: number): Tensor {
  return put({ x }, {}, { caller, selection: select(caller, x.shape, [row]), distinct: true });
}

/** Gives `x` with each of `values` added to the element that it selects. */
export const indexAddOperator: Operator<IndexingSignature> = /* @__PURE__ */ new Operator({
  name: 'indexAdd',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuAccumulate, cpuAccumulate),
  gradient: {
    uses: () => [indexGetOperator, indexPutOperator, sumToOperator],
    saves: LOOKUP_INPUTS,
    backward({ cotangents, saved, wanted, attributes: { padding, ...indexing } }): IndexingSignature['inputs'] {
      const cotangent = cotangents.out as Tensor;
      const reached = padding === undefined ? cotangent : withoutRow(indexing.caller, cotangent, padding);
      return {
        x: wanted.x && cotangent,
        values: wanted.values && sumToShape(get(reached, saved, indexing), wanted.values.shape),
      };
    },
  },
});

/** For gradients: one call of the operator, with zeros for `x`. */
export function accumulateIntoZeros(values: Tensor, lookup: Lookup, attributes: Indexing): Tensor {
  return runForGradient(indexAddOperator, { values, ...lookup }, attributes, attributes.selection.source);
}
