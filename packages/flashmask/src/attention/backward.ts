import { cast, type FloatDType, type Tensor } from '@wgops/core';
import { argumentError, checkOptions } from '@wgops/core/internal';
import { checkTensor, type TensorSpec } from '@wgops/core/kernel';
import { checkCall } from './arguments.js';
import { checkDestinations } from './forward.js';
import { backwardOperator } from './operators.js';
import { type AttentionOptions, OPTION_NAMES } from './options.js';

/** The operands and results of a forward call, and the results' cotangents. */
export interface BackwardInputs<D extends FloatDType> {
  /** As the forward took it. */
  readonly q: Tensor<D>;
  /** As the forward took it. */
  readonly k: Tensor<NoInfer<D>>;
  /** As the forward took it. */
  readonly v: Tensor<NoInfer<D>>;
  /** As the forward gave it. */
  readonly out: Tensor<NoInfer<D>>;
  /** As the forward gave it. */
  readonly lse: Tensor<'f32'>;
  /** In bf16, as the forward wrote it, if it was asked to. Without it `dq` and `dk` feel the rounding of `out`. */
  readonly outLow?: Tensor<'bf16'>;
  /** The cotangent of `out`. */
  readonly dOut: Tensor<NoInfer<D>>;
  /** The cotangent of `lse`; zero if absent. */
  readonly dLse?: Tensor<'f32'>;
}

/** Attention's gradients. */
export interface AttentionGradients<D extends FloatDType> {
  /** In the shape of `q`. */
  readonly dq: Tensor<D>;
  /** In the shape of `k`. */
  readonly dk: Tensor<D>;
  /** In the shape of `v`. */
  readonly dv: Tensor<D>;
  /** In the shape of `sink`, if there is one. */
  readonly dSink?: Tensor<FloatDType>;
  /** In the shape of `bias`, if there is one. */
  readonly dBias?: Tensor<FloatDType>;
}

/** Options of `flashmaskBackward`: those of the forward call, and where to write. */
export interface BackwardOptions<G extends FloatDType = FloatDType> extends AttentionOptions {
  /** Tensors that take the gradients in place of new ones. Any of them may be f32, and is then not rounded further. */
  readonly out?: Partial<AttentionGradients<G>>;
}

/** The gradients of a call of `flashmaskForward`, given the same options. */
export function flashmaskBackward<D extends FloatDType, G extends D | 'f32' = D>(
  tensors: BackwardInputs<D>,
  options: BackwardOptions<G> = {},
): AttentionGradients<D | G> {
  const name = 'flashmaskBackward';
  if (typeof tensors !== 'object' || tensors === null) {
    throw argumentError('INVALID_ARGUMENT', name, 'the first argument', '{ q, k, v, out, lse, dOut, dLse }', tensors);
  }
  checkOptions(name, tensors, ['q', 'k', 'v', 'out', 'lse', 'outLow', 'dOut', 'dLse']);
  checkOptions(name, options, [...OPTION_NAMES, 'out']);
  const { context, dimensions, key, attributes, inputs } = checkCall(name, tensors, options, true);
  const { batch, queryLength, queryHeads, valueSize } = dimensions;
  const { q, k, v, out, lse, outLow, dOut, dLse } = tensors;
  const likeOut = { context, dtypes: [key.dtype], shape: [batch, queryLength, queryHeads, valueSize] };
  const likeLse = { context, dtypes: ['f32' as const], shape: [batch, queryHeads, queryLength] };
  checkTensor(name, 'out', out, likeOut);
  checkTensor(name, 'lse', lse, likeLse);
  checkTensor(name, 'dOut', dOut, likeOut);
  if (outLow !== undefined) {
    if (key.dtype !== 'bf16') throw argumentError('INVALID_ARGUMENT', name, 'outLow', 'absent but for bf16', outLow);
    checkTensor(name, 'outLow', outLow, likeOut);
  }
  if (dLse !== undefined) checkTensor(name, 'dLse', dLse, likeLse);

  const { sink, bias } = options;
  const into = checkDestinations(name, options.out, [
    'dq',
    'dk',
    'dv',
    ...(sink ? ['dSink'] : []),
    ...(bias ? ['dBias'] : []),
  ]);
  const specFor = (gradient: keyof typeof into, { shape, dtype }: Tensor): TensorSpec => {
    const target = into[gradient];
    if (target !== undefined)
      checkTensor(name, gradient, target, { context, shape, dtypes: [...new Set([dtype, 'f32' as const])] });
    return { shape, dtype: target?.dtype ?? dtype };
  };
  const outputs = {
    dq: specFor('dq', q),
    dk: specFor('dk', k),
    dv: specFor('dv', v),
    dBias: bias && specFor('dBias', bias),
  };
  const sinkSpec = sink && specFor('dSink', sink);
  backwardOperator.check(context, {
    ...key,
    inputs: { ...tensors, sink, bias },
    outputs: { ...outputs, dSink: sinkSpec },
    into,
    attributes,
  });
  return context.scope(() => {
    const { dSink, ...gradients } = backwardOperator.run(context, {
      ...key,
      inputs: { ...inputs(), out, lse, outLow, dOut, dLse },
      outputs: { ...outputs, dSink: sinkSpec && { ...sinkSpec, dtype: 'f32' } },
      into: { ...into, dSink: undefined },
      attributes,
    });
    return dSink && sinkSpec ? { ...gradients, dSink: cast(dSink, sinkSpec.dtype, { out: into.dSink }) } : gradients;
  }) as AttentionGradients<D | G>;
}
