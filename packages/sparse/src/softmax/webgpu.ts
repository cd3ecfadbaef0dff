// Each row's statistics come from the kit's segmented reduction, in f32. A last pass over the entries applies them.

import type { DType, Tensor } from '@wgops/core';
import {
  defineMap,
  defineSegmentedReduce,
  type KernelCall,
  type SegmentArguments,
  scratch,
  wgsl,
} from '@wgops/core/kernel';
import { entryAt, orderInput } from '../pattern/order.js';
import type { RowInputs, SoftmaxGradientSignature, SoftmaxSignature, SumRepeatsSignature } from '../signatures.js';

type Config = readonly [dtype: DType, hasOrder: boolean];

/** The launch that reduces `terms` to one new f32 for each row. */
function overRows({ offsets, order, rows }: RowInputs, terms: Record<string, Tensor>): SegmentArguments {
  const output = scratch(offsets.context, [offsets.size - 1], 'f32');
  return { offsets, positions: rows.size, width: 1, output, inputs: order ? { order, ...terms } : terms };
}

const sumByFirst = /* @__PURE__ */ defineSegmentedReduce('sumRepeats', (dtype: DType) => ({
  inputs: { x: dtype, order: 'u32' },
  output: 'f32',
  term: 'return load_x(load_order(position));',
  finish: 'return bitcast<f32>(select(0xff800000u, bitcast<u32>(total), count > 0u));',
}));

export function sumRepeatsOnGpu({ context, inputs, outputs: { out } }: KernelCall<SumRepeatsSignature>): void {
  const { x, keys, order } = inputs;
  sumByFirst(context, x.dtype, { keys, segments: out.size, width: 1, output: out, inputs: { x, order } });
}

/** WGSL leaves `exp` of −∞ indeterminate, and so of a difference that overflows. `exp(−128)` is already 0 in f32. */
const EXP_FROM = /* @__PURE__ */ wgsl`
  fn expFrom(x: f32, maximum: f32) -> f32 {
    return select(exp(x - maximum), 0.0, (bitcast<u32>(x) == 0xff800000u) | (x < maximum - 128.0));
  }`;

const findRowMax = /* @__PURE__ */ defineSegmentedReduce('softmaxMax', ([dtype, hasOrder]: Config) => ({
  inputs: { x: dtype, ...orderInput(hasOrder) },
  output: 'f32',
  combine: 'max',
  term: `return load_x(${entryAt(hasOrder)});`,
}));

const sumExps = /* @__PURE__ */ defineSegmentedReduce('softmaxSum', ([dtype, hasOrder]: Config) => ({
  inputs: { x: dtype, rowMax: 'f32', ...orderInput(hasOrder) },
  output: 'f32',
  declarations: EXP_FROM,
  term: `return expFrom(load_x(${entryAt(hasOrder)}), load_rowMax(segment));`,
}));

const normalize = /* @__PURE__ */ defineMap('softmax', (dtype: DType) => ({
  inputs: { x: dtype, rows: 'u32', rowMax: 'f32', rowSum: 'f32' },
  output: dtype,
  declarations: EXP_FROM,
  element: wgsl`
    let row = load_rows(index);
    let maximum = load_rowMax(row);
    let probability = expFrom(load_x(index), maximum) / load_rowSum(row);
    // A row whose greatest entry is not finite is all NaN.
    return bitcast<f32>(select(bitcast<u32>(probability), 0x7fc00000u, (bitcast<u32>(maximum) & 0x7f800000u) == 0x7f800000u));`,
}));

export function softmaxOnGpu({ context, inputs, outputs: { out } }: KernelCall<SoftmaxSignature>): void {
  const { x, rows, order } = inputs;
  const config = [x.dtype, order !== undefined] as const;
  const rowMax = overRows(inputs, { x });
  findRowMax(context, config, rowMax);
  const rowSum = overRows(inputs, { x, rowMax: rowMax.output });
  sumExps(context, config, rowSum);
  normalize(context, x.dtype, { inputs: { x, rows, rowMax: rowMax.output, rowSum: rowSum.output }, output: out });
}

const sumProducts = /* @__PURE__ */ defineSegmentedReduce('softmaxGradientSum', ([dtype, hasOrder]: Config) => ({
  inputs: { left: dtype, right: dtype, ...orderInput(hasOrder) },
  output: 'f32',
  term: wgsl`
    let entry = ${entryAt(hasOrder)};
    return load_left(entry) * load_right(entry);`,
}));

const subtract = /* @__PURE__ */ defineMap(
  'softmaxGradient',
  ([dtype, hasValue, hasDelta]: [DType, boolean, boolean]) => ({
    inputs: { scale: dtype, ...(hasValue && { value: dtype }), ...(hasDelta && { rows: 'u32', delta: 'f32' }) },
    output: dtype,
    element: wgsl`return load_scale(index) * (${hasValue && 'load_value(index)'} ${hasDelta && '- load_delta(load_rows(index))'});`,
  }),
);

export function backwardOnGpu({ context, inputs, outputs: { out } }: KernelCall<SoftmaxGradientSignature>): void {
  const { scale, value, left, right, rows, order } = inputs;
  const delta = left && right && overRows(inputs, { left, right });
  if (delta) sumProducts(context, [out.dtype, order !== undefined], delta);
  subtract(context, [out.dtype, value !== undefined, delta !== undefined], {
    inputs: { scale, ...(value && { value }), ...(delta && { rows, delta: delta.output }) },
    output: out,
  });
}
