import type { DType, FloatDType } from '@wgops/core';
import { CONTEXT, call, type Draw, type FuzzCalls, type Operator, type PlannedCall } from '@wgops/testing/fuzz';
import * as ops from '../src/index.js';

/** Operands that broadcast together. All but one may be numbers. */
function operands(draw: Draw, count: number, dtype: DType, isPositive = false, shape = draw.shape()): unknown[] {
  const always = draw.integer(0, count - 1);
  return draw.list(count, (at) => {
    if (at !== always && draw.chance(0.25)) return draw.integer(1, 4);
    const own = draw.within(shape);
    return isPositive ? draw.positive(own, dtype as FloatDType) : draw.tensor(own, dtype);
  });
}

function family(names: readonly (keyof typeof ops)[], plan: (draw: Draw) => unknown[]): FuzzCalls {
  const members = Object.entries(ops).filter(([name]) => names.includes(name as keyof typeof ops));
  return Object.fromEntries(members.map(([name, run]) => [name, (draw) => call(run as Operator, ...plan(draw), {})]));
}

const fused = ops.defineElementwise({
  name: 'fused',
  inputs: ['a', 'b', 'c'],
  formula: (a, b, c) => [ops.mul(a, ops.tanh(b)), ops.lerp(b, c, ops.sigmoid(a))],
});

export const fuzzCalls: FuzzCalls = {
  ...family(['abs', 'neg'], (draw) => operands(draw, 1, draw.numeric())),
  ...family(['cos', 'exp', 'relu', 'sigmoid', 'silu', 'sin', 'tanh'], (draw) => operands(draw, 1, draw.float())),
  ...family(['log', 'rsqrt', 'sqrt'], (draw) => operands(draw, 1, draw.float(), true)),
  ...family(['add', 'maximum', 'minimum', 'mul', 'sub'], (draw) => operands(draw, 2, draw.numeric())),
  ...family(['equal', 'greater', 'greaterEqual', 'less', 'lessEqual', 'notEqual'], (draw) =>
    operands(draw, 2, draw.numeric()),
  ),
  ...family(['logicalNot'], (draw) => [draw.tensor(draw.shape(), 'bool')]),
  ...family(['logicalAnd', 'logicalOr', 'logicalXor'], (draw) => {
    const shape = draw.shape();
    return draw.list(2, () => draw.tensor(draw.within(shape), 'bool'));
  }),
  ...family(['div', 'pow'], (draw) => operands(draw, 2, draw.float(), true)),
  ...family(['swiglu'], (draw) => operands(draw, 2, draw.float())),
  ...family(['lerp'], (draw) => operands(draw, 3, draw.float())),
  ...family(['clamp'], (draw) => operands(draw, 3, draw.numeric())),
  defineElementwise: (draw) => call(fused, ...operands(draw, 3, draw.float()), {}),
  gelu: (draw) => call(ops.gelu, ...operands(draw, 1, draw.float()), draw.some({ approximate: 'tanh' })),
  softplus: (draw) => call(ops.softplus, ...operands(draw, 1, draw.float()), draw.some({ beta: 2, threshold: 1.3 })),
  where(draw): PlannedCall {
    const shape = draw.shape();
    const condition = draw.tensor(draw.within(shape), 'bool');
    return call(ops.where, condition, ...operands(draw, 2, draw.numeric(), false, shape), {});
  },
  rotary(draw): PlannedCall {
    const tokens = [...draw.list(draw.integer(0, 2), () => draw.length(3)), draw.length(40)];
    const pairs = draw.length(40);
    const x = draw.tensor([...tokens, draw.length(4), 2 * pairs], draw.float());
    const turning = draw.pick([pairs, draw.integer(0, pairs)]);
    const [rows, tables] = [draw.integer(1, 9), draw.float()];
    const [cos, sin] = draw.list(2, () => draw.tensor([rows, turning], tables));
    const angles = draw.pick<object>([
      {},
      { base: 500 },
      { frequencies: draw.list(turning, (at) => 0.7 ** at) },
      { cos, sin },
    ]);
    const [least, most] = 'cos' in angles ? [0, rows - 1] : [-9, draw.pick([99, 2 ** 31 - 1])];
    const positions = draw.integers(tokens.slice(draw.integer(0, tokens.length - 1)), least, most);
    const options = { ...angles, width: 2 * turning, ...draw.some({ scale: 1.2, interleaved: true }) };
    const planned = call(ops.rotary, x, positions, options);
    return 'cos' in angles ? planned.forwardOnly() : planned;
  },
  adamW(draw): PlannedCall {
    const shapes = draw.list(draw.integer(1, draw.isWide ? 7 : 2), () => draw.shape());
    const tree = (make: (shape: number[]) => unknown): unknown =>
      shapes.length === 1 ? make(shapes[0]) : { layers: shapes.map(make) };
    const tensors = (dtype: FloatDType): unknown => tree((shape) => draw.tensor(shape, dtype));
    const moments = { m: tensors('f32'), v: tree((shape) => draw.positive(shape, 'f32')) };
    const options = draw.some({
      learningRate: 0.1,
      betas: [0.8, 0.9],
      eps: 1e-3,
      weightDecay: 0.1,
      lossScale: draw.pick([4, draw.positive([], 'f32')]),
      clip: { norm: draw.positive([], 'f32'), max: 0.75 },
      onlyIf: draw.tensor([1], 'bool'),
      copyTo: tensors(draw.float()),
    });
    const step = draw.pick([draw.integer(1, 9), draw.integers([], 1, 9)]);
    return call(ops.adamW, tensors('f32'), tensors(draw.float()), moments, { step, ...options }).forwardOnly();
  },
  dropout: (draw) =>
    call(ops.dropout, draw.tensor(draw.shape(), draw.float()), {
      probability: draw.pick([0, 0.1, 0.5]),
      seed: draw.integer(0, 2 ** 40),
    }),
  randomNormal: (draw) =>
    call(ops.randomNormal, CONTEXT, draw.shape(), {
      seed: draw.integer(0, 2 ** 40),
      ...draw.some({ mean: -1, std: 0.02, dtype: draw.float() }),
    }),
  randomUniform: (draw) =>
    call(ops.randomUniform, CONTEXT, draw.shape(), {
      seed: draw.integer(0, 2 ** 40),
      ...draw.some({ low: -0.3, high: 7, dtype: draw.float() }),
    }),
  allFinite: (draw) =>
    call(
      ops.allFinite,
      draw.list(draw.integer(1, draw.isWide ? 12 : 2), () => draw.extreme(draw.shape(), draw.float())),
    ),
};
