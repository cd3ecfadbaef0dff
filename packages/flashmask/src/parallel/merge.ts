import type { FloatDType, Tensor } from '@wgops/core';
import { isHalf, kernelPair } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  type Elements,
  FLOAT_DTYPES,
  FLOAT_FUNCTIONS,
  type KernelCall,
  loadElements,
  Operator,
  reads,
  storeElements,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { storeOut } from '../cpu/forward.js';
import { FINISH_SOFTMAX } from '../webgpu/common/softmax.js';

/** The signature of `mergeOperator`. */
export type MergeSignature = {
  /** What `ForwardSignature` gives for each of two parts of the keys. Only the second may have a sink. */
  inputs: Record<`${'out' | 'lse' | 'logSum'}${0 | 1}`, Tensor>;
  /** The results over all the keys, and what `BackwardSignature` needs for a part. */
  outputs: { out: Tensor; lse: Tensor; weights: Tensor; outLow?: Tensor; difference?: Tensor };
  attributes: undefined;
};

const THREADS = 256;

/** To the first part's softmax, the second is one more sink. Sums are in units of the second's. */
const weighShader = /* @__PURE__ */ defineShader('weighParts', () => ({
  bindings: {
    lse0: reads('u32'),
    lse1: reads('u32'),
    logSum0: reads('f32'),
    logSum1: reads('f32'),
    lse: writes('u32'),
    weights: writes('vec2f'),
  },
  uniforms: { rows: 'u32', heads: 'u32', tokens: 'u32' },
  threads: THREADS,
  declarations: [FLOAT_FUNCTIONS, FINISH_SOFTMAX],
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    if (index >= params.rows) { return; }
    let rowSum = select(exp(logSum0[index] - logSum1[index]), 0.0, lse0[index] == NO_SINK);
    let end = finishSoftmax(bitcast<f32>(lse0[index]), rowSum, lse1[index]);
    let isInfinite = end.maxLogit << 1u == 0xff000000u;
    lse[index] = select(bitcast<u32>(bitcast<f32>(end.maxLogit) + (end.logSum + logSum1[index])), end.maxLogit, isInfinite);
    let plane = index / params.tokens;
    let token = plane / params.heads * params.tokens + index % params.tokens;
    weights[token * params.heads + plane % params.heads] = vec2f(end.factor * rowSum, end.sinkWeight);`,
}));

interface Config {
  readonly dtype: FloatDType;
  readonly hasOutLow: boolean;
  readonly hasDifference: boolean;
}

/** A thread has two elements, which for halves is one word. They may be in different rows. */
const mergeShader = /* @__PURE__ */ defineShader('mergeParts', ({ dtype, hasOutLow, hasDifference }: Config) => ({
  bindings: {
    out0: reads('f32'),
    out1: reads('f32'),
    weights: reads('vec2f'),
    out: writes(isHalf(dtype) ? 'u32' : 'f32'),
    outLow: hasOutLow && writes('u32'),
    difference: hasDifference && writes('f32'),
  },
  uniforms: { size: 'u32', width: 'u32' },
  threads: THREADS,
  declarations: FLOAT_FUNCTIONS,
  main: wgsl`
    let word = group * ${THREADS}u + thread;
    if (2u * word >= params.size) { return; }
    let at = min(2u * word + vec2u(0u, 1u), vec2u(params.size - 1u));
    let first = vec2f(out0[at.x], out0[at.y]);
    let second = vec2f(out1[at.x], out1[at.y]);
    let ofX = weights[at.x / params.width];
    let ofY = weights[at.y / params.width];
    let merged = vec2f(ofX.x, ofY.x) * first + vec2f(ofX.y, ofY.y) * second;
    ${
      isHalf(dtype)
        ? `let pair = vec2f(merged.x, select(merged.y, 0.0, at.x == at.y));\nout[word] = stored_${dtype}(pair);`
        : 'out[at.x] = merged.x;\nout[at.y] = merged.y;'
    }
    ${hasOutLow && 'outLow[word] = pack_bf16(pair - unpack_bf16(pack_bf16(pair)));'}
    ${hasDifference && 'difference[at.x] = first.x - second.x;\ndifference[at.y] = first.y - second.y;'}`,
}));

function gpuKernel({ context, inputs, outputs }: KernelCall<MergeSignature>): void {
  const { out, lse, outLow, difference } = outputs;
  const [, tokens, heads, width] = out.shape;
  const bindings = { ...inputs, ...outputs };
  const uniforms = { rows: lse.size, heads, tokens, size: out.size, width };
  const config = { dtype: out.dtype as FloatDType, hasOutLow: !!outLow, hasDifference: !!difference };
  dispatch(context, weighShader(undefined), { bindings, uniforms, groups: Math.ceil(lse.size / THREADS) });
  dispatch(context, mergeShader(config), { bindings, uniforms, groups: Math.ceil(out.size / 2 / THREADS) });
}

function cpuKernel({ inputs, outputs }: KernelCall<MergeSignature>): void {
  const [, tokens, heads, width] = outputs.out.shape;
  const load = (name: 'out' | 'lse' | 'logSum'): Elements[] =>
    [inputs[`${name}0`], inputs[`${name}1`]].map(loadElements);
  const [[out0, out1], lses, logSums] = [load('out'), load('lse'), load('logSum')];
  const weights = new Float64Array(outputs.weights.size);
  const lse = Float64Array.from(lses[0], (first, index) => {
    const plane = Math.floor(index / tokens);
    const row = (Math.floor(plane / heads) * tokens + (index % tokens)) * heads + (plane % heads);
    const most = Math.max(first, lses[1][index]);
    // An infinite lse is the second part's: its sink's, or that of a row that sees nothing.
    const isInfinite = Math.abs(most) === Number.POSITIVE_INFINITY;
    const [a, b] = isInfinite ? [0, 1] : lses.map((own, part) => Math.exp(own[index] - most + logSums[part][index]));
    weights.set([a / (a + b), b / (a + b)], 2 * row);
    return most + Math.log(a + b);
  });
  const merged = Float64Array.from(out0, (first, at) => {
    const row = Math.floor(at / width);
    return weights[2 * row] * first + weights[2 * row + 1] * out1[at];
  });
  storeOut(outputs, merged);
  storeElements(outputs.lse, lse);
  storeElements(outputs.weights, weights);
  if (!outputs.difference) return;
  const difference = Float64Array.from(out0, (first, at) => first - out1[at]);
  storeElements(outputs.difference, difference);
}

/** Merges attention over two parts of the keys, by their `lse`. */
export const mergeOperator: Operator<MergeSignature> = /* @__PURE__ */ new Operator({
  name: 'mergeAttention',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuKernel, cpuKernel),
});
