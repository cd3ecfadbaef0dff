// As a JavaScript caller meets them, with no compiler in between.
import { type ErrorCode, type Tensor, vjp } from '@wgops/core';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import * as typed from '../src/index.js';

const ops = typed as unknown as Record<string, (...operands: unknown[]) => Tensor>;
const [context, other] = [await contextForTests('cpu'), await contextForTests('cpu')];
const [x, m, v, three] = [context.zeros([2]), context.zeros([2]), context.zeros([2]), context.zeros([3])];
const [half, ids, flags] = [context.zeros([2], 'f16'), context.zeros([2], 'i32'), context.zeros([2], 'bool')];
const [heads, column] = [context.zeros([3, 2, 1, 4]), context.zeros([3, 1], 'i32')];
const [table, one] = [context.zeros([5, 2]), context.zeros([])];
const gone = context.zeros([2]);
gone.dispose();

const define = (changes: object) =>
  ops.defineElementwise({
    name: 'f',
    inputs: ['x'],
    formula: (a: unknown) => a,
    ...changes,
  }) as unknown as (typeof ops)[string];
const step = (changes: object) => ops.adamW(x, half, { m, v }, { step: 1, ...changes });
const stepTree = ({ weights = { a: [x] }, gradients = { a: [half] }, copyTo }) =>
  ops.adamW(weights, gradients, { m: { a: [m] }, v: { a: [v] } }, { step: 1, copyTo });
const backward = (f: (input: Tensor) => Tensor) => context.scope(() => vjp(f, [x]).pullback(x));

let stray: unknown;
define({
  formula(a: unknown) {
    stray = a;
    return a;
  },
})(x);

// biome-ignore format: a table
const REFUSED: [() => unknown, ErrorCode, RegExp][] = [
  [() => ops.lerp(x, three, 0.5),                'INVALID_SHAPE', /^lerp: start and end must broadcast together, got \[2\] and \[3\]/],
  [() => ops.lerp(x, x, three),                  'INVALID_SHAPE', /weight must broadcast together, got \[2\] and \[2\] and \[3\]/],
  [() => ops.lerp(half, x, 0.5),                 'INVALID_DTYPE', /^lerp: the dtype of end must be f16, got "f32"/],
  [() => ops.lerp(half, ids, 0.5),               'INVALID_DTYPE', /end must be f16, got "i32"/],
  [() => ops.lerp(x, x, half),                   'INVALID_DTYPE', /weight must be f32, got "f16"/],
  [() => ops.lerp(ids, ids, 1),                  'INVALID_DTYPE', /start must be one of f32, f16, bf16, got "i32"/],
  [() => ops.lerp(x, x),                         'INVALID_ARGUMENT', /weight must be a tensor or a number, got undefined/],
  [() => ops.lerp(x, x, '1'),                    'INVALID_ARGUMENT', /weight must be a tensor or a number, got "1"/],
  [() => ops.lerp(1, 2, 3),                      'INVALID_ARGUMENT', /start or end or weight must be a tensor/],
  [() => ops.lerp(x, gone, 1),                   'DISPOSED', /^lerp: end/],
  [() => ops.lerp(x, other.zeros([2]), 1),       'CONTEXT_MISMATCH', /^lerp: end/],
  [() => ops.lerp(x, x, 1, { out: three }),      'INVALID_SHAPE', /^lerp: the shape of out must be \[2\], got \[3\]/],
  [() => ops.lerp(x, x, 1, { out: half }),       'INVALID_DTYPE', /out must be f32/],
  [() => ops.lerp(x, x, 1, { out: 3 }),          'INVALID_ARGUMENT', /out must be a tensor/],
  [() => ops.lerp(x, x, 1, { into: x }),         'INVALID_ARGUMENT', /each option must be one of out/],
  [() => ops.exp(x, m),                          'INVALID_ARGUMENT', /^exp: options must be an object such as/],
  [() => backward((a) => ops.exp(a, { out: m })), 'INVALID_ARGUMENT', /^exp: out must be absent in a call that is being diff/],
  [() => ops.mul(ids, 0.5),                      'INVALID_ARGUMENT', /^mul: b must be an integer from -2147483648/],
  [() => ops.add(x, half),                       'INVALID_DTYPE', /^add: the dtype of b must be f32/],
  [() => ops.less(flags, flags),                 'INVALID_DTYPE', /^less: the dtype of a/],
  [() => ops.where(x, x, x),                     'INVALID_DTYPE', /condition must be bool/],
  [() => ops.where(1, x, x),                     'INVALID_ARGUMENT', /condition must be a tensor/],
  [() => ops.gelu(x, { approximate: 'erf' }),    'INVALID_ARGUMENT', /^gelu: approximate/],
  [() => ops.softplus(1),                        'INVALID_ARGUMENT', /^softplus: x must be a tensor/],
  [() => ops.softplus(x, { beta: 0 }),           'INVALID_ARGUMENT', /^softplus: beta/],
  [() => ops.softplus(x, { threshold: x }),      'INVALID_ARGUMENT', /^softplus: threshold/],

  [() => define({ inputs: [] }),                                        'INVALID_ARGUMENT', /^defineElementwise: inputs/],
  [() => define({ inputs: ['x', 'x'] }),                                'INVALID_ARGUMENT', /different names/],
  [() => define({ inputs: [{ name: 'x', dtypes: ['i32'] }] }),          'INVALID_ARGUMENT', /the dtypes of x/],
  [() => define({ dtypes: ['bool'] }),                                  'INVALID_DTYPE', /each of dtypes/],
  [() => define({ formula: 'x * 2' }),                                  'INVALID_ARGUMENT', /formula must be a function/],
  [() => define({ formula: () => 1 })(x),                               'INVALID_ARGUMENT', /^f: the result of formula/],
  [() => define({ formula: (a: number) => a * 2 })(x),                  'INVALID_ARGUMENT', /JavaScript's operators/],
  [() => define({ formula: (a: unknown) => ops.mul(a, x) })(x),         'INVALID_ARGUMENT', /^mul: b must be .* inside a formula, got f32\[2\]/],
  [() => define({ formula: (a: unknown) => ops.where(a, 1, 0) })(x),    'INVALID_ARGUMENT', /condition must be a bool expression/],
  [() => define({ formula: (a: unknown) => ops.exp(a, { out: x }) })(x), 'INVALID_ARGUMENT', /options must be absent inside/],
  [() => define({ formula: (a: unknown) => ops.add(a, stray) })(x),     'INVALID_ARGUMENT', /made from its own arguments/],
  [() => define({ dtypes: ['i32'], formula: ops.exp })(ids),            'INVALID_DTYPE', /^f: the dtype of exp/],
  [() => define({ dtypes: ['i32'], formula: (a: unknown) => ops.mul(a, 0.5) })(ids), 'INVALID_ARGUMENT', /each constant must be an integer/],
  [() => define({ formula: (a: unknown) => [a, a] })(x, { out: x }),    'INVALID_ARGUMENT', /out must be an array of 2/],
  [() => define({ formula: (a: unknown) => [a, a] })(x, { out: [m, m] }), 'INVALID_ARGUMENT', /must not share memory/],
  [() => backward(define({ gradient: (g: unknown) => g })),             'INVALID_ARGUMENT', /^f: the result of gradient/],

  [() => ops.rotary(x, ids),                             'INVALID_SHAPE', /^rotary: the shape of x/],
  [() => ops.rotary(heads, x),                           'INVALID_DTYPE', /positions must be i32/],
  [() => ops.rotary(heads, column),                    'INVALID_SHAPE', /positions must be \[3, 2\], or its last axes, for f32\[3, 2, 1, 4\], got \[3, 1\]/],
  [() => ops.rotary(heads, ids, { base: 0 }),            'INVALID_ARGUMENT', /base/],
  [() => ops.rotary(heads, ids, { out: x }),             'INVALID_SHAPE', /out/],
  [() => ops.rotary(heads, ids, { width: 3 }),           'INVALID_ARGUMENT', /width must be an even integer from 0 to 4, got 3/],
  [() => ops.rotary(heads, ids, { frequencies: [1] }),   'INVALID_ARGUMENT', /length of frequencies must be 2, half of the width/],
  [() => ops.rotary(heads, ids, { frequencies: [1, Number.NaN] }),  'INVALID_ARGUMENT', /frequencies\[1\]/],
  [() => ops.rotary(heads, ids, { frequencies: [1, 1], base: 9 }),  'INVALID_ARGUMENT', /only one of/],
  [() => ops.rotary(heads, ids, { cos: table }),                    'INVALID_ARGUMENT', /sin must be a tensor/],
  [() => ops.rotary(heads, ids, { cos: table, sin: table, width: 2 }), 'INVALID_SHAPE', /cos must be \[positions, 1\], got \[5, 2\]/],
  [() => context.scope(() => vjp((cos) => ops.rotary(heads, ids, { cos, sin: table }), [table]).pullback(heads)), 'NO_GRADIENT', /cos and sin/],

  [() => ops.adamW(half, half, { m, v }, { step: 1 }),   'INVALID_DTYPE', /^adamW: the dtype of weight must be f32/],
  [() => ops.adamW(x, three, { m, v }, { step: 1 }),     'INVALID_SHAPE', /gradient must be \[2\], got \[3\]/],
  [() => ops.adamW(x, half, { m, v: m }, { step: 1 }),   'INVALID_ARGUMENT', /must not share memory/],
  [() => ops.adamW(x, half, undefined, { step: 1 }),     'INVALID_ARGUMENT', /m must be a tensor/],
  [() => step({ step: 0 }),                              'INVALID_ARGUMENT', /step must be an integer of at least 1/],
  [() => step({ betas: [0.9, 1] }),                      'INVALID_ARGUMENT', /betas\[1\]/],
  [() => step({ learningRate: Number.NaN }),             'INVALID_ARGUMENT', /learningRate/],
  [() => step({ lossScale: 0 }),                         'INVALID_ARGUMENT', /lossScale/],
  [() => step({ onlyIf: flags }),                        'INVALID_SHAPE', /onlyIf must be a tensor of one element/],
  [() => step({ lr: 1 }),                                'INVALID_ARGUMENT', /each option/],
  [() => step({ clip: 1 }),                              'INVALID_ARGUMENT', /clip must be \{ norm, max \}/],
  [() => step({ clip: { norm: 2, max: 1 } }),            'INVALID_ARGUMENT', /clip.norm must be a tensor/],
  [() => step({ clip: { norm: one, max: 0 } }),          'INVALID_ARGUMENT', /clip.max must be a number above 0/],
  [() => step({ weightDecay: () => -1 }),                'INVALID_ARGUMENT', /the weightDecay of weight/],
  [() => backward((a) => ops.adamW(x, a, { m, v }, { step: 1 })), 'INVALID_ARGUMENT', /^adamW: gradient is being differentiated/],
  [() => stepTree({ weights: { a: [ids] } }),            'INVALID_ARGUMENT', /weights must be a tensor, or a tree with a float tensor/],
  [() => stepTree({ weights: { a: [half] } }),           'INVALID_DTYPE', /the dtype of weights.a\[0\] must be f32/],
  [() => stepTree({ gradients: { a: [] } }),             'INVALID_ARGUMENT', /gradients.a\[0\] must be a tensor, got undefined/],
  [() => stepTree({ gradients: { a: [x], b: x } }),      'INVALID_ARGUMENT', /gradients.b must be absent/],
  [() => stepTree({ copyTo: { a: [three] } }),           'INVALID_SHAPE', /the shape of copyTo.a\[0\] must be \[2\]/],
  [() => stepTree({ copyTo: { a: [m] } }),               'INVALID_ARGUMENT', /m.a\[0\] and copyTo.a\[0\] must not share memory/],

  [() => ops.logicalAnd(flags, x),                                    'INVALID_DTYPE', /^logicalAnd: the dtype of b must be bool/],
  [() => ops.dropout(x, { probability: 1, seed: 0 }),                 'INVALID_ARGUMENT', /^dropout: probability/],
  [() => ops.dropout(x, { probability: 0.1 }),                        'INVALID_ARGUMENT', /^dropout: seed/],
  [() => ops.randomNormal(context, [2], { seed: 0, std: -1 }),        'INVALID_ARGUMENT', /^randomNormal: std/],
  [() => ops.randomNormal(context, [2], { seed: 0, dtype: 'i32' }),   'INVALID_DTYPE', /^randomNormal: dtype/],
  [() => ops.randomUniform(context, [2], { seed: 0, low: 1 }),        'INVALID_ARGUMENT', /must hold a value of f32/],
  [() => ops.randomUniform(context, [2], { seed: 0, high: 1e5, dtype: 'f16' }), 'INVALID_ARGUMENT', /high must be a number that is finite in f16/],

  [() => ops.allFinite([]),                              'INVALID_ARGUMENT', /^allFinite: tensors/],
  [() => ops.allFinite([x, ids]),                        'INVALID_DTYPE', /tensors\[1\]/],
];

test.each(REFUSED)('%#: %s', (call, code, message) => {
  const before = context.memory().liveBytes;
  expect(call).toThrow(wgopsError(code, message));
  expect(context.memory().liveBytes).toBe(before);
});
