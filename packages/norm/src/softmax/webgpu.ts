import type { FloatDType } from '@wgops/core';
import type { KernelCall } from '@wgops/core/kernel';
import { defineRows } from '../rows/engine.js';
import { exponentials, sum } from '../rows/reductions.js';
import { IS_UNDEFINED, logProbability, OFFSETS, probability } from './formulas.js';
import type {
  LogSoftmaxBackwardSignature,
  LogSoftmaxSignature,
  SoftmaxBackwardSignature,
  SoftmaxSignature,
} from './signatures.js';

const softmax = /* @__PURE__ */ defineRows('softmax', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' } },
  reduce: {
    by: exponentials(),
    term: 'x',
    results: {
      stats: { type: 'vec2f', value: `vec2f(total.x, nanIf(${IS_UNDEFINED}, 1.0 / total.y))`, isInternal: true },
    },
  },
  outputs: { out: { type, value: 'expFrom(x, stats.x) * stats.y' } },
}));

const softmaxBackward = /* @__PURE__ */ defineRows('softmaxBackward', (type: FloatDType) => ({
  operands: { out: { type, per: 'element' }, dOut: { type, per: 'element' } },
  reduce: { by: sum(), term: 'dOut * out', results: { delta: { type: 'f32', value: 'total', isInternal: true } } },
  outputs: { dx: { type, value: 'out * (dOut - delta)' } },
}));

const logSoftmax = /* @__PURE__ */ defineRows('logSoftmax', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' } },
  reduce: {
    by: exponentials(),
    term: 'x',
    results: { offsets: OFFSETS },
  },
  outputs: { out: { type, value: logProbability('x') } },
}));

const logSoftmaxBackward = /* @__PURE__ */ defineRows('logSoftmaxBackward', (type: FloatDType) => ({
  operands: { x: { type, per: 'element' }, dOut: { type, per: 'element' }, offsets: { type: 'vec2f', per: 'row' } },
  reduce: { by: sum(), term: 'dOut', results: { dSum: { type: 'f32', value: 'total', isInternal: true } } },
  outputs: { dx: { type, value: `dOut - ${probability('x')} * keepNan(offsets.y, dSum)` } },
}));

export function gpuSoftmax({ context, inputs, outputs, attributes }: KernelCall<SoftmaxSignature>): void {
  softmax(inputs.x.dtype).run(context, { layout: attributes, inputs, outputs });
}

export function gpuSoftmaxBackward(call: KernelCall<SoftmaxBackwardSignature>): void {
  const { context, inputs, outputs, attributes } = call;
  softmaxBackward(inputs.out.dtype).run(context, { layout: attributes, inputs, outputs });
}

export function gpuLogSoftmax({ context, inputs, outputs, attributes }: KernelCall<LogSoftmaxSignature>): void {
  logSoftmax(inputs.x.dtype).run(context, { layout: attributes, inputs, outputs });
}

export function gpuLogSoftmaxBackward(call: KernelCall<LogSoftmaxBackwardSignature>): void {
  const { context, inputs, outputs, attributes } = call;
  logSoftmaxBackward(inputs.x.dtype).run(context, { layout: attributes, inputs, outputs });
}
