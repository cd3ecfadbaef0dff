import type { DType, Tensor } from '@wgops/core';
import {
  axesOf,
  isFloat,
  kernelPair,
  mergeAxes,
  NUMERIC_DTYPES,
  offsetAt,
  offsetFunction,
  offsetUniforms,
  offsetValues,
} from '@wgops/core/internal';
import {
  type Axis,
  defineSegmentedReduce,
  type KernelCall,
  loadElements,
  Operator,
  storeElements,
  wgsl,
} from '@wgops/core/kernel';
import { shareAmongTies, tiesOperator } from './ties-operator.js';

/** What the kernels of `max` and `min` take. */
export type ExtremumSignature = {
  inputs: { x: Tensor };
  /** It has the rank of `x`, and a length of 1 on the reduced axes, which are not empty in `x`. */
  outputs: { out: Tensor };
  attributes: { readonly which: 'max' | 'min' };
};

/** Result `i` is of the elements at `kept(i) + reduced(j)`, for each step `j` of `reduced`. */
function walksOf(x: Tensor, out: Tensor): Record<'kept' | 'reduced', Axis[]> {
  const axes = axesOf(x.shape);
  return {
    kept: mergeAxes(axes.filter((_, at) => out.shape[at] !== 1)),
    reduced: mergeAxes(axes.filter((_, at) => out.shape[at] === 1)),
  };
}

interface Config {
  readonly dtype: DType;
  readonly which: 'max' | 'min';
  readonly outerRank: number;
  readonly reducedRank: number;
}

/** A segmented reduction with one segment. A minimum is the maximum of the terms in reversed order. */
const reduceToExtremum = /* @__PURE__ */ defineSegmentedReduce('extremum', (config: Config) => {
  const { dtype, which, outerRank, reducedRank } = config;
  const ordered = (value: string): string => (which === 'max' ? value : `${isFloat(dtype) ? '-' : '~'}${value}`);
  return {
    inputs: {},
    wideInputs: { x: dtype },
    output: dtype,
    combine: 'max',
    uniforms: { ...offsetUniforms('kept', outerRank), ...offsetUniforms('reduced', reducedRank) },
    declarations: [offsetFunction('kept', outerRank), offsetFunction('reduced', reducedRank)],
    term: wgsl`return ${ordered('load_x(kept(outer) + reduced(position) + column)')};`,
    finish: wgsl`return ${ordered('total')};`,
  };
});

function gpu({ context, inputs: { x }, outputs: { out }, attributes: { which } }: KernelCall<ExtremumSignature>): void {
  if (out.size === 0) return;
  const { kept, reduced } = walksOf(x, out);
  const width = kept.at(-1)?.stride === 1 ? (kept.pop() as Axis).length : 1;
  const positions = x.size / out.size;
  const config = { dtype: x.dtype, which, outerRank: kept.length, reducedRank: reduced.length };
  reduceToExtremum(context, config, {
    offsets: context.tensor([0, positions], [2], 'u32'),
    positions,
    width,
    output: out,
    inputs: { x },
    uniforms: { ...offsetValues('kept', kept), ...offsetValues('reduced', reduced) },
  });
}

function cpu({ inputs: { x }, outputs: { out }, attributes: { which } }: KernelCall<ExtremumSignature>): void {
  const { kept, reduced } = walksOf(x, out);
  const values = loadElements(x);
  const results = Float64Array.from({ length: out.size }, (_, index) => {
    const first = offsetAt(kept, index);
    let result = values[first];
    for (let at = 1; at < x.size / out.size; at++) result = Math[which](result, values[first + offsetAt(reduced, at)]);
    return result;
  });
  storeElements(out, results);
}

/** The operator behind `max` and `min`. */
export const extremumOperator: Operator<ExtremumSignature> = /* @__PURE__ */ new Operator({
  name: 'extremum',
  kernels: /* @__PURE__ */ kernelPair(NUMERIC_DTYPES, gpu, cpu),
  gradient: {
    uses: () => [tiesOperator],
    saves: ['x', 'out'],
    backward: ({ cotangents, saved: { x, out }, attributes: { which } }) => ({
      x: shareAmongTies(which, { x, extremum: out, values: cotangents.out as Tensor }, x),
    }),
  },
});
