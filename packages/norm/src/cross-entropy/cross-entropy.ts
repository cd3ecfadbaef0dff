import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import { argumentError, checkAxis, checkInteger, checkOptions, kernelPair } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { layoutOf } from '../rows/layout.js';
import { cpuBackward, cpuForward } from './cpu.js';
import type { CrossEntropyBackwardSignature, CrossEntropySignature, LossAttributes } from './signatures.js';
import { gpuBackward, gpuForward } from './webgpu.js';

const NAME = 'crossEntropy';

/** The operator that the gradient of `crossEntropy` runs. */
export const crossEntropyBackwardOperator: Operator<CrossEntropyBackwardSignature> = /* @__PURE__ */ new Operator({
  name: 'crossEntropyBackward',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuBackward, cpuBackward),
});

/** The operator behind `crossEntropy`. */
export const crossEntropyOperator: Operator<CrossEntropySignature> = /* @__PURE__ */ new Operator({
  name: NAME,
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuForward, cpuForward),
  gradient: {
    uses: () => [crossEntropyBackwardOperator],
    saves: ['logits', 'labels', 'offsets', 'count'],
    backward: ({ cotangents, saved: { logits, labels, offsets, count }, attributes }) => {
      const { context, shape, dtype } = logits;
      const inputs = { logits, labels, offsets, count, dOut: cotangents.out as typeof logits };
      const outputs = { dLogits: { shape, dtype } };
      return { logits: crossEntropyBackwardOperator.run(context, { dtype, inputs, outputs, attributes }).dLogits };
    },
  },
});

/** Options of `crossEntropy`. */
export interface CrossEntropyOptions extends OutOptions<Tensor<'f32'>> {
  /** The label of a row that has no loss and no gradient, such as padding; −100 by default. */
  readonly ignoreIndex?: number;
  /** `'mean'`, the default, is over the rows that are not ignored. `'none'` gives a loss for each label. */
  readonly reduction?: 'mean' | 'sum' | 'none';
  /** The share of the target that is spread evenly over all classes, from 0 to 1; 0 by default. */
  readonly labelSmoothing?: number;
  /** The axis of the classes; the last by default. */
  readonly axis?: number;
}

export const LOSS_OPTIONS: readonly string[] = ['ignoreIndex', 'reduction', 'labelSmoothing', 'out'];

export function checkLossOptions(operator: string, options: CrossEntropyOptions): LossAttributes {
  const { ignoreIndex = -100, reduction = 'mean', labelSmoothing = 0 } = options;
  checkInteger(operator, 'ignoreIndex', ignoreIndex, -(2 ** 31), 2 ** 31 - 1);
  if (!['mean', 'sum', 'none'].includes(reduction)) {
    throw argumentError('INVALID_ARGUMENT', operator, 'reduction', 'one of mean, sum, none', reduction);
  }
  if (!(typeof labelSmoothing === 'number' && labelSmoothing >= 0 && labelSmoothing <= 1)) {
    throw argumentError('INVALID_ARGUMENT', operator, 'labelSmoothing', 'a number from 0 to 1', labelSmoothing);
  }
  return { ignoreIndex, reduction, labelSmoothing };
}

/**
 * `−log softmax(logits)[label]` for each label, as an f32. No probabilities are stored.
 *
 * @example
 * ```ts
 * const logits = ctx.tensor([1, 2, 3, 1, 2, 3], [2, 3]);
 * const labels = ctx.tensor([2, 0], [2], 'i32');
 * console.log(await crossEntropy(logits, labels).read()); // [1.408]
 * console.log(await crossEntropy(logits, labels, { reduction: 'none' }).read()); // [0.408, 2.408]
 * ```
 */
export function crossEntropy<R extends number>(
  logits: Tensor<FloatDType>,
  labels: Tensor<'i32', R>,
  options: CrossEntropyOptions & { readonly reduction: 'none' },
): Tensor<'f32', R>;
/** The mean or the sum of `−log softmax(logits)[label]`, as an f32. No probabilities are stored. */
export function crossEntropy(
  logits: Tensor<FloatDType>,
  labels: Tensor<'i32'>,
  options?: CrossEntropyOptions & { readonly reduction?: 'mean' | 'sum' },
): Tensor<'f32', 0>;
/** The same, where the reduction is known only at run time. */
export function crossEntropy(
  logits: Tensor<FloatDType>,
  labels: Tensor<'i32'>,
  options: CrossEntropyOptions,
): Tensor<'f32'>;
export function crossEntropy(
  logits: Tensor<FloatDType>,
  labels: Tensor<'i32'>,
  options: CrossEntropyOptions = {},
): Tensor<'f32'> {
  checkTensor(NAME, 'logits', logits, { dtypes: FLOAT_DTYPES });
  checkOptions(NAME, options, [...LOSS_OPTIONS, 'axis']);
  const { context, shape, dtype } = logits;
  const { axis = -1 } = options;
  const classAxis = checkAxis(NAME, axis, shape.length);
  checkTensor(NAME, 'labels', labels, { context, dtypes: ['i32'], shape: shape.toSpliced(classAxis, 1) });
  const loss = checkLossOptions(NAME, options);
  const { reduction } = loss;
  const { out, offsets, count } = crossEntropyOperator.run(context, {
    dtype,
    inputs: { logits, labels },
    outputs: {
      out: { shape: reduction === 'none' ? labels.shape : [], dtype: 'f32' },
      offsets: { shape: [labels.size, 2], dtype: 'f32' },
      count: reduction === 'mean' ? { shape: [], dtype: 'f32' } : undefined,
    },
    into: { out: options.out },
    attributes: { layout: layoutOf(shape, classAxis, classAxis + 1), ...loss },
  });
  offsets.dispose();
  count?.dispose();
  return out as Tensor<'f32'>;
}
