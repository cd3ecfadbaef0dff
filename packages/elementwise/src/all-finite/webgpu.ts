// A float is infinite or NaN if its exponent is all ones. Fast math cannot remove that test, since it is on the bits.
import type { Tensor } from '@wgops/core';
import { defineMultiTensor, unroll } from '@wgops/core/internal';
import { defineShader, dispatch, wgsl, writes } from '@wgops/core/kernel';

const setTrue = /* @__PURE__ */ defineShader('allFinite: setTrue', () => ({
  bindings: { answer: writes('u32') },
  uniforms: {},
  threads: 1,
  main: 'answer[0] = 1u;',
}));

const clearUnlessFinite = /* @__PURE__ */ defineMultiTensor({
  name: 'allFinite: clearUnlessFinite',
  operands: { x: 'read' },
  bindings: { answer: /* @__PURE__ */ writes('atomic<u32>') },
  threads: 128,
  vectors: 4,
  main: (count) => wgsl`
    var exponent = 0u;
    ${unroll(count, (at) => `exponent = max(exponent, bitcast<u32>(x[${at}]) & 0x7f800000u);`)}
    if (exponent == 0x7f800000u) { atomicStore(&answer[0], 0u); }`,
});

/** Sets `answer` to whether all of `tensors` are finite. */
export function scanOnGpu(tensors: readonly Tensor[], answer: Tensor): void {
  const { context } = answer;
  dispatch(context, setTrue(undefined), { bindings: { answer }, uniforms: {}, groups: 1 });
  const items = tensors.map((x) => ({ tensors: [x] }));
  clearUnlessFinite(context, items).launch({ answer });
}
