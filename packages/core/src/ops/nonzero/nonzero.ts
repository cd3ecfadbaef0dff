// Stream compaction in two steps, between which the host learns the size of the result: a prefix sum of the flags, and
// a binary search of that for each nonzero element.
import { loadElements, storeElements } from '../../cpu/access.js';
import { DTYPES } from '../../dtype.js';
import { defineMap } from '../../kernel/map.js';
import { kernelPair } from '../../kernel/pair.js';
import { prefixSum, segmentOffsets } from '../../kernel/primitives/index.js';
import { type Axis, axesOf, offsetUniforms, offsetValues } from '../../kernel/strides.js';
import { unroll } from '../../kernel/wgsl.js';
import { Operator, scratch } from '../../operator.js';
import type { Kernel, KernelCall } from '../../operator-types.js';
import type { Shape } from '../../shape.js';
import type { Tensor } from '../../tensor.js';
import { cast } from '../cast/cast.js';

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

function countOnGpu({ context, inputs: { x }, outputs: { running, total } }: KernelCall<CountNonzeroSignature>): void {
  prefixSum(context, x.dtype === 'bool' ? x : cast(x, 'bool'), running);
  takeLast(context, undefined, { inputs: { x: running }, output: total, uniforms: { length: x.size } });
}

function countOnCpu({ inputs: { x }, outputs: { running, total } }: KernelCall<CountNonzeroSignature>): void {
  let count = 0;
  const counts = Uint32Array.from(loadElements(x), (value) => (value === 0 ? count : ++count));
  storeElements(running, counts);
  storeElements(total, [count]);
}

/** Counts the elements that are not zero, for `nonzero`, `toCoo` and `toCsr`. */
export const countNonzeroOperator: Operator<CountNonzeroSignature> = /* @__PURE__ */ new Operator({
  name: 'countNonzero',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, countOnGpu, countOnCpu),
});

/** One call of `countNonzeroOperator`. */
export function countNonzero(caller: string, x: Tensor): CountNonzeroSignature['outputs'] {
  const outputs = { running: { shape: [x.size], dtype: 'u32' }, total: { shape: [], dtype: 'u32' } } as const;
  return countNonzeroOperator.run(x.context, { dtype: x.dtype, caller, inputs: { x }, outputs, attributes: undefined });
}

/** The signature of `locateNonzeroOperator`. */
export type LocateNonzeroSignature = {
  /** From `countNonzeroOperator`. */
  inputs: { running: Tensor };
  /** The coordinates: a `[count]` for each axis, by its number, or one `[axes, count]`. */
  outputs: Record<string, Tensor>;
  /** The shape that the coordinates are in. */
  attributes: Shape;
};

/** A kernel, given how it fills an output. `indices[k + 1]` is the flat index of the `k`-th nonzero element. */
function locating(
  unravel: (indices: Tensor, axes: Axis[], count: number, output: Tensor) => void,
): Kernel<LocateNonzeroSignature>['run'] {
  return ({ context, inputs, outputs, attributes: shape }) => {
    if (outputs[0].size === 0) return;
    const count = outputs[0].shape.at(-1) as number;
    // The running count first reaches k at the k-th nonzero element, counting from 1.
    const indices = scratch(context, [count + 1], 'u32');
    segmentOffsets(context, inputs.running, indices);
    const axes = axesOf(shape);
    for (const output of Object.values(outputs)) unravel(indices, axes.splice(0, output.size / count), count, output);
  };
}

const coordinates = /* @__PURE__ */ defineMap('nonzeroCoordinates', (rank: number) => ({
  inputs: { indices: 'u32' },
  output: 'u32',
  uniforms: { ...offsetUniforms('axis', rank), count: 'u32' },
  element: unroll(rank, (at) => {
    const flat = `load_indices(index - ${at}u * params.count + 1u)`;
    const result = `return ${flat} / params.axisStride${at} % params.axisLength${at};`;
    return at + 1 < rank ? `if (index < ${at + 1}u * params.count) { ${result} }` : result;
  }),
}));

const locateOnGpu = /* @__PURE__ */ locating((indices, axes, count, output) => {
  const uniforms = { ...offsetValues('axis', axes), count };
  coordinates(output.context, axes.length, { inputs: { indices }, output, uniforms });
});

const locateOnCpu = /* @__PURE__ */ locating((indices, axes, count, output) => {
  const flat = loadElements(indices);
  const coordinateAt = (_: unknown, index: number): number => {
    const { length, stride } = axes[Math.floor(index / count)];
    return Math.floor(flat[(index % count) + 1] / stride) % length;
  };
  storeElements(output, Int32Array.from({ length: output.size }, coordinateAt));
});

/** Gives the coordinates of the elements that `countNonzeroOperator` has counted, in row-major order. */
export const locateNonzeroOperator: Operator<LocateNonzeroSignature> = /* @__PURE__ */ new Operator({
  name: 'locateNonzero',
  kernels: /* @__PURE__ */ kernelPair(['u32'], locateOnGpu, locateOnCpu),
});

/** One call of `locateNonzeroOperator`, whose outputs have `shapes`. */
export function locateNonzero(
  caller: string,
  running: Tensor,
  shape: Shape,
  shapes: readonly Shape[],
): Tensor<'i32'>[] {
  const outputs = Object.fromEntries(shapes.map((own, at) => [at, { shape: own, dtype: 'i32' as const }]));
  const call = { dtype: 'u32' as const, caller, inputs: { running }, outputs, attributes: shape };
  return Object.values(locateNonzeroOperator.run(running.context, call)) as Tensor<'i32'>[];
}
