import type { FloatDType, Tensor } from '@wgops/core';
import { sizeOf } from '@wgops/testing';
import {
  call,
  type Draw,
  type FuzzCalls,
  type Operator,
  type PlannedCall,
  type PlannedTensor,
} from '@wgops/testing/fuzz';
import * as ops from '../src/index.js';

/** Rows of one or two elements have almost no variance, and a small `eps` would blow their rounding up. */
const EPS = 0.1;

/** A tensor, some adjacent axes of it, and their lengths. */
function rows(draw: Draw): { x: PlannedTensor; axis: number | number[]; lengths: number[] } {
  const shape = draw.shape(1);
  const first = draw.chance(0.5) ? shape.length - 1 : draw.integer(0, shape.length - 1);
  const count = draw.chance(0.7) ? 1 : draw.integer(1, shape.length - first);
  const axis = count === 1 ? first : draw.list(count, (at) => first + at);
  return { x: draw.tensor(shape, draw.float()), axis, lengths: shape.slice(first, first + count) };
}

function standardize(draw: Draw, run: Operator, parameters: readonly string[]): PlannedCall {
  const { x, axis, lengths } = rows(draw);
  const dtype = draw.pick([x.dtype, 'f32' as const]);
  const affine = Object.fromEntries(parameters.map((name) => [name, draw.tensor(lengths, dtype)]));
  return call(run, x, { axis, eps: EPS, ...draw.some({ ...affine, residual: draw.tensor(x.shape, x.dtype) }) });
}

function overRows(draw: Draw, run: Operator, options: object = {}): PlannedCall {
  const { x, axis } = rows(draw);
  return call(run, x, { axis, ...options });
}

function twoSteps(w: Tensor<FloatDType>, options: ops.SpectralNormalizerOptions): Tensor[] {
  const normalizer = new ops.SpectralNormalizer(w, options);
  try {
    return w.context.scope(() => [normalizer.apply(w), normalizer.apply(w, { training: false })]);
  } finally {
    normalizer.dispose();
  }
}

export const fuzzCalls: FuzzCalls = {
  layerNorm: (draw) => standardize(draw, ops.layerNorm, ['weight', 'bias']),
  rmsNorm: (draw) => standardize(draw, ops.rmsNorm, ['weight']),
  l2Normalize: (draw) => overRows(draw, ops.l2Normalize, { eps: EPS }),
  softmax: (draw) => overRows(draw, ops.softmax),
  logSoftmax: (draw) => overRows(draw, ops.logSoftmax),
  groupNorm(draw): PlannedCall {
    const groups = draw.length(4, 1);
    const channels = groups * draw.length(8);
    const x = draw.tensor(
      [draw.length(3), channels, ...draw.list(draw.integer(0, 2), () => draw.length(33))],
      draw.float(),
    );
    const [weight, bias] = draw.list(2, () => draw.tensor([channels], x.dtype));
    return call(ops.groupNorm, x, groups, { eps: EPS, ...draw.some({ weight, bias }) });
  },
  crossEntropy(draw): PlannedCall {
    const shape = draw.shape(1);
    const axis = draw.axis(shape.length);
    const labels = draw.integers(shape.toSpliced(axis, 1), 0, (shape.at(axis) as number) - 1);
    const options = draw.some({ ignoreIndex: 0, reduction: draw.pick(['sum', 'none']), labelSmoothing: 0.1 });
    return call(ops.crossEntropy, draw.tensor(shape, draw.float()), labels, { axis, ...options });
  },
  linearCrossEntropy(draw): PlannedCall {
    const [shape, classes, dtype] = [draw.shape(1), draw.length(70, 1), draw.float()];
    const [hidden, weight] = [shape, [classes, shape.at(-1) as number]].map((own) => draw.tensor(own, dtype));
    const options = draw.some({
      ignoreIndex: 0,
      reduction: draw.pick(['sum', 'none']),
      labelSmoothing: 0.1,
      softcap: 2,
      chunkSize: draw.integer(5, 99),
    });
    return call(ops.linearCrossEntropy, hidden, weight, draw.integers(shape.slice(0, -1), 0, classes - 1), options);
  },
  // Positive weights have a clear largest singular value, so the iteration does not magnify rounding.
  spectralNorm(draw): PlannedCall {
    const shape = draw.shape(2, 4);
    const dim = draw.axis(shape.length);
    const [u, v] = [shape.at(dim) as number, sizeOf(shape.with(dim, 1))].map((length) =>
      draw.positive([length], 'f32'),
    );
    return call(ops.spectralNorm, draw.positive(shape, draw.float()), u, v, { dim, powerIters: draw.integer(0, 2) });
  },
  SpectralNormalizer(draw): PlannedCall {
    const shape = draw.shape(2, 4);
    const options = { dim: draw.axis(shape.length), warmupIters: 3, seed: draw.integer(0, 9) };
    return call(twoSteps, draw.positive(shape, draw.float()), options);
  },
};
