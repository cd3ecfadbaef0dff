import type { FloatDType } from '@wgops/core';
import { type KernelCall, wgsl } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { sum } from '../rows/reductions.js';
import type { L2NormalizeBackwardSignature, L2NormalizeSignature } from './signatures.js';

const SCALE = 'keepNan(norm, 1.0 / max(norm, params.eps))';

const forward = /* @__PURE__ */ defineRows('l2Normalize', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' } },
  uniforms: { eps: 'f32' },
  reduce: { by: sum(), term: 'x * x', results: { norm: { type: 'f32', value: 'ifFinite(total, sqrt(total))' } } },
  outputs: { out: { type, value: `x * ${SCALE}` } },
}));

const backward = /* @__PURE__ */ defineRows('l2NormalizeBackward', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' }, dOut: { type, per: 'element' }, norm: { type: 'f32', per: 'row' } },
  uniforms: { eps: 'f32' },
  locals: wgsl`
    let scale = ${SCALE};
    // Below eps the divisor is a constant, so no part of the cotangent is taken out.
    let direction = x * select(scale, 0.0, norm < params.eps);`,
  reduce: {
    by: sum(),
    term: 'dOut * direction',
    results: { along: { type: 'f32', value: 'total', isInternal: true } },
  },
  outputs: { dx: { type, value: '(dOut - along * direction) * scale' } },
}));

export function webgpuForward({
  context,
  inputs,
  outputs,
  attributes: { layout, eps },
}: KernelCall<L2NormalizeSignature>): void {
  forward(inputs.x.dtype).run(context, { layout, inputs, outputs, uniforms: { eps } });
}

export function webgpuBackward({
  context,
  inputs,
  outputs,
  attributes: { layout, eps },
}: KernelCall<L2NormalizeBackwardSignature>): void {
  backward(inputs.x.dtype).run(context, { layout, inputs, outputs, uniforms: { eps } });
}
