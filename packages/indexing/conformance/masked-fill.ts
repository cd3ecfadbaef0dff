import { type DType, type Shape, type Tensor, vjp } from '@wgops/core';
import { DTYPES, isFloat } from '@wgops/core/internal';
import type { Case, Suite, Trial } from '@wgops/testing';
import { maskedFill } from '../src/index.js';
import { maskedFillOperator } from '../src/masked-fill/masked-fill.js';
import { broadcastOffsets } from './geometries.js';
import { randomValues } from './ordering-inputs.js';

interface FillCase extends Case {
  readonly shape: Shape;
  readonly maskShape: Shape;
  readonly value: number | boolean;
}

/** No f32 holds the integers. */
const VALUES: Record<DType, FillCase['value']> = {
  f32: Number.NEGATIVE_INFINITY,
  f16: Number.NEGATIVE_INFINITY,
  bf16: -2.5,
  i32: 1 - 2 ** 31,
  u32: 2 ** 32 - 1,
  bool: true,
};

function prepare({ dtype, shape, maskShape, value }: FillCase): Trial {
  const [x, dOut] = [0, 1].map((seed) => randomValues(shape, dtype, seed));
  const mask = randomValues(maskShape, 'bool', 2);
  const filled = (values: number[], fill: number): number[] =>
    broadcastOffsets(maskShape, shape).map((offset, at) => (mask[offset] ? fill : values[at]));
  return {
    expected: {
      out: { values: filled(x, Number(value)), shape, dtype },
      ...(isFloat(dtype) && { dx: { values: filled(dOut, 0), shape, dtype } }),
    },
    run: (context) => {
      const flags = context.tensor(mask, maskShape, 'bool');
      const { output, pullback } = vjp((x: Tensor) => maskedFill(x, flags, value), [context.tensor(x, shape, dtype)]);
      return { out: output, dx: pullback(context.tensor(dOut, shape, dtype))[0] };
    },
  };
}

export const maskedFillSuite: Suite<FillCase> = {
  name: 'maskedFill',
  operator: maskedFillOperator,
  cases: [
    ...DTYPES.map((dtype) => ({
      name: 'one mask for a batch',
      dtype,
      shape: [3, 5, 7],
      maskShape: [5, 7],
      value: VALUES[dtype],
    })),
    { name: 'NaN', dtype: 'f32', shape: [9, 5], maskShape: [5], value: Number.NaN },
    { name: 'empty', dtype: 'f32', shape: [0, 5], maskShape: [], value: 1 },
  ],
  prepare,
};
