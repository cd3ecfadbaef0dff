// A chunk of tokens at a time: its f32 logits by one product, their statistics, their gradient in the operands' dtype,
// and one product for each input's gradient. That is the three products of the unfused loss, and none is repeated.
import { add, type FloatDType, type Tensor } from '@wgops/core';
import { backendOf, dispatch, type KernelCall, scratch } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';
import { matmul } from '@wgops/linalg';
import { matmulOperator } from '@wgops/linalg/kernel';
import { lossUniforms } from '../cross-entropy/webgpu.js';
import { contiguous } from '../rows/layout.js';
import {
  COPY_THREADS,
  chunkOfHidden,
  largestCotangent,
  logitsGradient,
  logitsStats,
  losses,
  placeRows,
  recordRows,
  scaleSums,
} from './shaders.js';
import { type LinearCrossEntropyBackwardSignature, type LinearCrossEntropySignature, sumsUnit } from './signatures.js';

type Floats = Tensor<FloatDType>;
type Call = Omit<KernelCall<LinearCrossEntropySignature>, 'outputs'>;

interface Results {
  /** f32 `[tokens, 4]`: see `recordRows`. */
  readonly stats: Floats;
  readonly hiddenSums?: Floats;
  readonly weightSums?: Floats;
}

/** Each token's cotangent, and the largest of them. Their ratio weights the token's part in the sums. */
interface Weighting {
  readonly dOut: Floats;
  readonly largest: Floats;
}

/** `sums += aᵀ · b`. cuBLASLt adds as it stores the product, which saves three passes over a matrix of the weight's size. */
function addProduct(a: Floats, b: Floats, sums: Tensor<'f32'>): void {
  const { context, dtype } = a;
  if (matmulOperator.select(context, { dtype }).variant !== 'cublas') {
    return void add(sums, matmul(a, b, { transposeA: true, dtype: 'f32' }), { out: sums });
  }
  const [[inner, rows], [, columns]] = [a.shape, b.shape];
  const operands = { a: { transposed: true, shared: false }, b: { transposed: false, shared: false } };
  backendOf<CudaBackend>(context).gemm({ count: 1, rows, columns, inner, ...operands, accumulates: true }, a, b, sums);
}

function runChunk(call: Call, firstRow: number, results: Results, weighting?: Weighting): void {
  const { context, inputs, attributes } = call;
  const { weight, labels } = inputs;
  const { stats, hiddenSums, weightSums } = results;
  const { dtype: type, shape } = weight;
  const [classes, width] = shape;
  const rows = Math.min(attributes.chunkSize, labels.size - firstRow);
  const layout = contiguous(rows, classes);
  const isCapped = attributes.softcap !== undefined;
  const cap = attributes.softcap ?? 0;
  const uniforms = { ...lossUniforms({ ...attributes, layout }), firstRow, width, cap };

  const hidden = scratch(context, [rows, width], type);
  chunkOfHidden(context, type, { inputs: { hidden: inputs.hidden, labels }, output: hidden, uniforms });
  const logits = matmul(hidden, weight, { transposeB: true, dtype: 'f32' });
  const rowStats = scratch(context, [rows, 4], 'f32');
  const isSmoothed = attributes.labelSmoothing > 0;
  logitsStats({ isCapped, isSmoothed }).run(context, {
    layout,
    inputs: { logits },
    outputs: { rowStats },
    uniforms: { cap },
  });
  dispatch(context, recordRows({ isCapped }), {
    bindings: { logits, labels, rowStats, stats },
    uniforms: { ...uniforms, rows },
    groups: Math.ceil(rows / COPY_THREADS),
  });
  if (!hiddenSums && !weightSums) return;

  const dLogits = scratch(context, logits.shape, type);
  logitsGradient({ type, isCapped, isWeighted: weighting !== undefined }).run(context, {
    layout,
    inputs: { logits, labels, rowStats, ...weighting },
    outputs: { dLogits },
    uniforms,
  });
  logits.dispose();
  if (hiddenSums) {
    const part = matmul(dLogits, weight, { dtype: 'f32' });
    dispatch(context, placeRows(undefined), {
      bindings: { part, whole: hiddenSums },
      uniforms: { start: firstRow * width, size: part.size },
      groups: Math.ceil(part.size / COPY_THREADS),
    });
  }
  if (weightSums) {
    const sums = weightSums as Tensor<'f32'>;
    if (firstRow === 0) matmul(dLogits, hidden, { transposeA: true, dtype: 'f32', out: sums });
    else addProduct(dLogits, hidden, sums);
  }
}

function runChunks(call: Call, results: Results, weighting?: Weighting): void {
  const { context, inputs, attributes } = call;
  // With no tokens, one empty chunk still zeroes the weight's sums.
  for (let firstRow = 0; firstRow < Math.max(inputs.labels.size, 1); firstRow += attributes.chunkSize) {
    context.scope(() => runChunk(call, firstRow, results, weighting));
  }
}

export function gpuForward(call: KernelCall<LinearCrossEntropySignature>): void {
  const { context, inputs, outputs, attributes } = call;
  const { labels, weight } = inputs;
  const stats = scratch(context, [labels.size, 4], 'f32');
  runChunks(call, { ...outputs, stats });
  losses({ isSmoothed: attributes.labelSmoothing > 0, reduction: attributes.reduction }).run(context, {
    layout: contiguous(1, labels.size),
    inputs: { labels, stats },
    outputs,
    uniforms: lossUniforms({ ...attributes, layout: contiguous(labels.size, weight.shape[0]) }),
  });
}

export function gpuBackward(call: KernelCall<LinearCrossEntropyBackwardSignature>): void {
  const { context, inputs, outputs, attributes } = call;
  const { labels, dOut, count } = inputs;
  const { dHidden, dWeight } = outputs;
  const ignored = attributes.ignoreIndex;
  const scale = (sums: Floats, factors: Floats, gradient: Floats, isByToken: boolean): void => {
    const rows = isByToken ? labels.size : 1;
    if (gradient.size === 0) return;
    scaleSums({ type: gradient.dtype, isMean: count !== undefined, isByToken }).run(context, {
      layout: contiguous(rows, gradient.size / rows),
      inputs: { sums, factors, count, labels },
      outputs: { gradient },
      uniforms: { ignored, factorStep: factors.size > 1 ? 1 : 0, unit: sumsUnit(gradient.dtype) },
    });
  };
  if (dHidden) scale(inputs.hiddenSums as Floats, dOut, dHidden, true);
  if (!dWeight) return;
  if (inputs.weightSums) return void scale(inputs.weightSums, dOut, dWeight, false);

  const largest = scratch(context, [], 'f32');
  largestCotangent().run(context, {
    layout: contiguous(1, labels.size),
    inputs: { dOut, labels },
    outputs: { largest },
    uniforms: { ignored },
  });
  const weightSums = scratch(context, dWeight.shape, 'f32');
  runChunks(call as Call, { stats: scratch(context, [labels.size, 4], 'f32'), weightSums }, { dOut, largest });
  scale(weightSums, largest, dWeight, false);
}
