import type { Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import { type KernelCall, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { accumulateIntoZeros, indexAddOperator } from '../accumulate/operator.js';
import { gatherOnGpu } from '../copy/launch.js';
import { forEachSelected, keysOnCpu } from '../keys/cpu.js';
import { type Indexing, type IndexingSignature, LOOKUP_INPUTS, type Lookup, runForGradient } from '../keys/lookup.js';
import { indexPutOperator, put } from '../put/operator.js';

function gpuGet({ context, inputs, outputs, attributes }: KernelCall<IndexingSignature>): void {
  gatherOnGpu(context, attributes.selection, inputs, inputs.x as Tensor, outputs.out);
}

function cpuGet({ context, inputs, outputs: { out }, attributes: { selection } }: KernelCall<IndexingSignature>): void {
  const x = loadElements(inputs.x as Tensor);
  const result = new Float64Array(out.size);
  forEachSelected(selection, keysOnCpu(context, selection, inputs), (element, offset) => {
    result[element] = x[offset];
  });
  storeElements(out, result);
}

/** Reads the selected elements of `x`. A position without a key gets zeros. */
export const indexGetOperator: Operator<IndexingSignature> = /* @__PURE__ */ new Operator({
  name: 'indexGet',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpuGet, cpuGet),
  gradient: {
    uses: () => [indexPutOperator, indexAddOperator],
    saves: LOOKUP_INPUTS,
    backward({ cotangents, saved, attributes }): { x: Tensor } {
      const values = cotangents.out as Tensor;
      const needsSums = !attributes.distinct || attributes.padding !== undefined;
      return { x: needsSums ? accumulateIntoZeros(values, saved, attributes) : put({ values }, saved, attributes) };
    },
  },
});

/** For gradients: one call of the operator. */
export function get(x: Tensor, lookup: Lookup, attributes: Indexing): Tensor {
  return runForGradient(indexGetOperator, { x, ...lookup }, attributes, attributes.selection.shape);
}
