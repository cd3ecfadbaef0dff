import { cast, type Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import { defineMap, type KernelCall, loadElements, Operator, prefixSum, storeElements } from '@wgops/core/kernel';

/** The signature of `countNonzeroOperator`. */
export type CountNonzeroSignature = {
  /** Taken as flat. */
  inputs: { x: Tensor };
  /** How many elements are not zero: up to and with each, and in all. */
  outputs: { running: Tensor; total: Tensor };
  /** It has none. */
  attributes: undefined;
};

const takeLast = /* @__PURE__ */ defineMap('takeLast', () => ({
  inputs: { x: 'u32' },
  output: 'u32',
  uniforms: { length: 'u32' },
  element: 'if (params.length == 0u) { return 0u; }\nreturn load_x(params.length - 1u);',
}));

function gpu({ context, inputs: { x }, outputs: { running, total } }: KernelCall<CountNonzeroSignature>): void {
  prefixSum(context, x.dtype === 'bool' ? x : cast(x, 'bool'), running);
  takeLast(context, undefined, { inputs: { x: running }, output: total, uniforms: { length: x.size } });
}

function cpu({ inputs: { x }, outputs: { running, total } }: KernelCall<CountNonzeroSignature>): void {
  let count = 0;
  const counts = Uint32Array.from(loadElements(x), (value) => (value === 0 ? count : ++count));
  storeElements(running, counts);
  storeElements(total, [count]);
}

/** The first half of `nonzero`, after which the host learns the size of the result. */
export const countNonzeroOperator: Operator<CountNonzeroSignature> = /* @__PURE__ */ new Operator({
  name: 'countNonzero',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, gpu, cpu),
});
