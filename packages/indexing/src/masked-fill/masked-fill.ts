import type { DType, OutOptions, Tensor } from '@wgops/core';
import {
  argumentError,
  broadcastsTo,
  checkOptions,
  DTYPES,
  formatShape,
  kernelPair,
  scalarType,
} from '@wgops/core/internal';
import {
  type Broadcast,
  checkTensor,
  createMemo,
  defineBroadcast,
  type KernelCall,
  Operator,
} from '@wgops/core/kernel';
import { checkScalar, type Scalar } from '../scalar.js';

/** The signature of `maskedFillOperator`. */
export type MaskedFillSignature = {
  /** `mask` broadcasts to `x`. */
  inputs: { x: Tensor; mask: Tensor };
  /** Like `x`. */
  outputs: { out: Tensor };
  /** The value to fill with. */
  attributes: number;
};

const remembered = /* @__PURE__ */ createMemo<Broadcast>();

function fillOf(dtype: DType): Broadcast {
  return defineBroadcast({
    name: 'maskedFill',
    inputs: [dtype, 'bool'],
    numbers: [scalarType(dtype)],
    outputs: [dtype],
    results: ['select(x0, n0, x1 != 0u)'],
    cpu([x, mask, value], results): void {
      results[0] = mask ? value : x;
    },
  });
}

function run({ context, inputs: { x, mask }, outputs, attributes }: KernelCall<MaskedFillSignature>): void {
  const fill = remembered(x.dtype, () => fillOf(x.dtype));
  fill(context, { shape: x.shape, inputs: [x, mask], numbers: [attributes], outputs: [outputs.out] });
}

/** The operator behind `maskedFill`. */
export const maskedFillOperator: Operator<MaskedFillSignature> = /* @__PURE__ */ new Operator({
  name: 'maskedFill',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, run, run, { inPlace: true }),
  gradient: {
    uses: () => [maskedFillOperator],
    saves: ['mask'],
    backward: ({ cotangents, saved }) => ({
      x: maskedFill(cotangents.out as Tensor<'f32'>, saved.mask as Tensor<'bool'>, 0),
    }),
  },
});

/**
 * `value` where `mask` is true, and `x` elsewhere. `mask` broadcasts to `x`, and may have been computed on the device.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 2, 3, 4, 5, 6], [2, 3]);
 * const mask = ctx.tensor([0, 1, 0], [3], 'bool');
 * console.log(await maskedFill(x, mask, -1).read()); // [1, -1, 3, 4, -1, 6]
 * ```
 */
export function maskedFill<D extends DType, R extends number>(
  x: Tensor<D, R>,
  mask: Tensor<'bool'>,
  value: Scalar<NoInfer<D>>,
  options: OutOptions<Tensor<NoInfer<D>>> = {},
): Tensor<D, R> {
  const caller = 'maskedFill';
  checkTensor(caller, 'x', x);
  const { context, dtype, shape } = x;
  checkTensor(caller, 'mask', mask, { dtypes: ['bool'], context });
  if (!broadcastsTo(mask.shape, shape)) {
    throw argumentError(
      'INVALID_SHAPE',
      caller,
      'the shape of mask',
      `one that broadcasts to ${formatShape(shape)}`,
      mask.shape,
    );
  }
  const attributes = checkScalar(caller, 'value', value, dtype);
  checkOptions(caller, options, ['out']);
  const call = { dtype, inputs: { x, mask }, outputs: { out: { shape, dtype } }, into: options, attributes };
  return maskedFillOperator.run(context, call).out as Tensor<D, R>;
}
