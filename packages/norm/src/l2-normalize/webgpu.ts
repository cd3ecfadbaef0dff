import type { FloatDType } from '@wgops/core';
import { type KernelCall, wgsl } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { squares, sum } from '../rows/reductions.js';
import { HUGE, type L2NormalizeBackwardSignature, type L2NormalizeSignature, SHRINK } from './signatures.js';

/** The norm as it is saved, from the summary of `squares`. */
function normOf(): string {
  const factor = `select(total.y, -unitRatio(total.y, 0x1p${SHRINK}), total.y > 0x1p${HUGE})`;
  return `ifFinite(total.x, sqrt(total.x) * ${factor})`;
}

/** Declares `overNorm(x, norm)`, which is `x / max(‖row‖, eps)`, and `isBelowEps(norm)`. */
function divisionFunctions(type: FloatDType): string {
  // No row of f16 is huge.
  const isPlain = type === 'f16';
  return wgsl`
    fn scaleOf(norm: f32) -> f32 {
      return ${isPlain ? '1.0' : `select(1.0, 0x1p-${SHRINK}, bitcast<i32>(norm) < 0)`};
    }
    fn isBelowEps(norm: f32) -> bool {
      return abs(norm) < params.eps * scaleOf(norm);
    }
    fn overNorm(x: f32, norm: f32) -> f32 {
      let reciprocal = keepNan(norm, 1.0 / max(abs(norm), params.eps * scaleOf(norm)));
      return ${isPlain ? 'x' : 'scaled(x, scaleOf(norm))'} * reciprocal;
    }`;
}

const forward = /* @__PURE__ */ defineRows('l2Normalize', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' } },
  uniforms: { eps: 'f32' },
  declarations: divisionFunctions(type),
  reduce: { by: squares(type), term: 'x', results: { norm: { type: 'f32', value: normOf() } } },
  outputs: { out: { type, value: 'overNorm(x, norm)' } },
}));

const backward = /* @__PURE__ */ defineRows('l2NormalizeBackward', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' }, dOut: { type, per: 'element' }, norm: { type: 'f32', per: 'row' } },
  uniforms: { eps: 'f32' },
  declarations: divisionFunctions(type),
  locals: 'let direction = overNorm(x, norm);',
  reduce: {
    by: sum(),
    term: 'dOut * direction',
    results: { along: { type: 'f32', value: 'total', isInternal: true } },
  },
  // Below eps the divisor is a constant, so no part of the cotangent is taken out.
  outputs: { dx: { type, value: 'overNorm(dOut - select(along, 0.0, isBelowEps(norm)) * direction, norm)' } },
}));

export function gpuForward(call: KernelCall<L2NormalizeSignature>): void {
  const { context, inputs, outputs } = call;
  const { layout, eps } = call.attributes;
  forward(inputs.x.dtype).run(context, { layout, inputs, outputs, uniforms: { eps } });
}

export function gpuBackward(call: KernelCall<L2NormalizeBackwardSignature>): void {
  const { context, inputs, outputs } = call;
  const { layout, eps } = call.attributes;
  backward(inputs.x.dtype).run(context, { layout, inputs, outputs, uniforms: { eps } });
}
