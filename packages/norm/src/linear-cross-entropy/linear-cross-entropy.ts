import type { FloatDType, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions, isTraced, kernelPair } from '@wgops/core/internal';
import { backendOf, checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { type CrossEntropyOptions, checkLossOptions, LOSS_OPTIONS } from '../cross-entropy/cross-entropy.js';
import { cpuBackward, cpuForward } from './cpu.js';
import type { LinearCrossEntropyBackwardSignature, LinearCrossEntropySignature } from './signatures.js';
import { gpuBackward, gpuForward } from './webgpu.js';

const NAME = 'linearCrossEntropy';
const MAX_CHUNK_BYTES = 2 ** 30;
/** A chunk's length is a multiple of this where it can be, so that the products have whole tiles. */
const CHUNK_ALIGNMENT = 256;

/** The operator that the gradient of `linearCrossEntropy` runs. */
export const linearCrossEntropyBackwardOperator: Operator<LinearCrossEntropyBackwardSignature> =
  /* @__PURE__ */ new Operator({
    name: 'linearCrossEntropyBackward',
    kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuBackward, cpuBackward),
  });

/** The operator behind `linearCrossEntropy`. */
export const linearCrossEntropyOperator: Operator<LinearCrossEntropySignature> = /* @__PURE__ */ new Operator({
  name: NAME,
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuForward, cpuForward),
  gradient: {
    uses: () => [linearCrossEntropyBackwardOperator],
    saves: ({ reduction }, differentiated) => [
      ...(['labels', 'count', 'hiddenSums', 'weightSums'] as const),
      ...(reduction === 'none' && differentiated.includes('weight') ? (['hidden', 'weight'] as const) : []),
    ],
    backward: ({ cotangents, saved, wanted, attributes }) => {
      const { dHidden, dWeight } = linearCrossEntropyBackwardOperator.run(saved.labels.context, {
        dtype: (wanted.hidden ?? wanted.weight)?.dtype as FloatDType,
        inputs: { ...saved, dOut: cotangents.out as Tensor<'f32'> },
        outputs: { dHidden: wanted.hidden, dWeight: wanted.weight },
        attributes,
      });
      return { hidden: dHidden, weight: dWeight };
    },
  },
});

/** Options of `linearCrossEntropy`. */
export interface LinearCrossEntropyOptions extends Omit<CrossEntropyOptions, 'axis'> {
  /** Each logit `s` becomes `softcap · tanh(s / softcap)`, as in Gemma 2. */
  readonly softcap?: number;
  /** The most tokens whose logits exist at once: by default an eighth of them or the width, within 1 GiB of f32. */
  readonly chunkSize?: number;
}

/** Below the width, a chunk's logits are smaller than the weight's gradient, and adding that up takes the time. */
function defaultChunkSize(tokens: number, { context, shape: [classes, width] }: Tensor): number {
  const most = Math.floor(Math.min(MAX_CHUNK_BYTES, backendOf(context).maxTensorBytes) / (4 * classes));
  const size = Math.max(1, Math.min(Math.max(Math.ceil(tokens / 8), width), most));
  return size > CHUNK_ALIGNMENT ? size - (size % CHUNK_ALIGNMENT) : size;
}

/** `crossEntropy` of `hidden · weightᵀ` for each label, without ever holding all the logits. */
export function linearCrossEntropy<D extends FloatDType, R extends number>(
  hidden: Tensor<D>,
  weight: Tensor<NoInfer<D>>,
  labels: Tensor<'i32', R>,
  options: LinearCrossEntropyOptions & { readonly reduction: 'none' },
): Tensor<'f32', R>;
/**
 * `crossEntropy` of `hidden · weightᵀ`, without ever holding all the logits. `hidden` is `[…, width]`, `weight` is
 * `[vocabulary, width]` and `labels` is `[…]`. The logits are f32, and exist for one chunk of tokens at a time.
 */
export function linearCrossEntropy<D extends FloatDType>(
  hidden: Tensor<D>,
  weight: Tensor<NoInfer<D>>,
  labels: Tensor<'i32'>,
  options?: LinearCrossEntropyOptions & { readonly reduction?: 'mean' | 'sum' },
): Tensor<'f32', 0>;
/** The same, where the reduction is known only at run time. */
export function linearCrossEntropy<D extends FloatDType>(
  hidden: Tensor<D>,
  weight: Tensor<NoInfer<D>>,
  labels: Tensor<'i32'>,
  options: LinearCrossEntropyOptions,
): Tensor<'f32'>;
export function linearCrossEntropy(
  hidden: Tensor<FloatDType>,
  weight: Tensor<FloatDType>,
  labels: Tensor<'i32'>,
  options: LinearCrossEntropyOptions = {},
): Tensor<'f32'> {
  checkTensor(NAME, 'hidden', hidden, { dtypes: FLOAT_DTYPES });
  const { context, shape, dtype } = hidden;
  if (shape.length === 0) throw argumentError('INVALID_SHAPE', NAME, 'the shape of hidden', '[…, width]', shape);
  checkTensor(NAME, 'weight', weight, { context, dtypes: [dtype], shape: ['vocabulary', shape[shape.length - 1]] });
  if (weight.shape[0] === 0) throw argumentError('INVALID_SHAPE', NAME, 'the vocabulary', 'at least 1', 0);
  checkTensor(NAME, 'labels', labels, { context, dtypes: ['i32'], shape: shape.slice(0, -1) });
  checkOptions(NAME, options, [...LOSS_OPTIONS, 'softcap', 'chunkSize']);
  const { softcap, chunkSize = defaultChunkSize(labels.size, weight) } = options;
  const attributes = { ...checkLossOptions(NAME, options), softcap, chunkSize };
  checkInteger(NAME, 'chunkSize', chunkSize, 1);
  if (softcap !== undefined && !(typeof softcap === 'number' && softcap >= 2 ** -100 && softcap <= 2 ** 100)) {
    throw argumentError('INVALID_ARGUMENT', NAME, 'softcap', 'a positive number within the range of f32', softcap);
  }
  const { reduction } = attributes;
  const { out, ...forBackward } = linearCrossEntropyOperator.run(context, {
    dtype,
    inputs: { hidden, weight, labels },
    outputs: {
      out: { shape: reduction === 'none' ? labels.shape : [], dtype: 'f32' },
      count: reduction === 'mean' ? { shape: [], dtype: 'f32' } : undefined,
      hiddenSums: isTraced(hidden) ? { shape, dtype: 'f32' } : undefined,
      weightSums: isTraced(weight) && reduction !== 'none' ? { shape: weight.shape, dtype: 'f32' } : undefined,
    },
    into: { out: options.out },
    attributes,
  });
  for (const tensor of Object.values(forBackward)) tensor.dispose();
  return out as Tensor<'f32'>;
}
