import type { FloatDType, OutOptions, Tensor } from '@wgops/core';
import {
  argumentError,
  checkInteger,
  checkOptions,
  defineMultiTensor,
  kernelPair,
  RANDOM_FUNCTIONS,
  randomKey,
  unroll,
} from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, type KernelCall, loadElements, Operator, storeElements } from '@wgops/core/kernel';
import { drawOnCpu, eachPair } from './draws.js';

/** The signature of `dropoutOperator`. */
export type DropoutSignature = {
  /** Floats of any shape. */
  inputs: { x: Tensor };
  /** It has the shape and dtype of `x`. */
  outputs: { out: Tensor };
  /** The pattern. Element `i` has word `i % 2` of Threefry-2x32-20 at the counter `[0, ⌊i / 2⌋]`. */
  attributes: {
    /** Threefry's key. */
    readonly key: readonly [number, number];
    /** An element whose word is below this becomes 0. */
    readonly threshold: number;
    /** What the others are multiplied by. */
    readonly scale: number;
  };
};

const drop = /* @__PURE__ */ defineMultiTensor({
  name: 'dropout',
  operands: { x: 'read', out: 'write' },
  bindings: {},
  uniforms: { key0: 'u32', key1: 'u32', threshold: 'u32', scale: 'f32' },
  threads: 128,
  vectors: 2,
  declarations: RANDOM_FUNCTIONS,
  main: (count, positionOf) =>
    eachPair(count, positionOf, (first) =>
      unroll(
        2,
        (at) => `out[${first + at}] = select(x[${first + at}] * params.scale, 0.0, bits[${at}] < params.threshold);`,
      ),
    ),
});

function gpuDropout({
  context,
  inputs,
  outputs,
  attributes: { key, threshold, scale },
}: KernelCall<DropoutSignature>): void {
  drop(context, [{ tensors: [inputs.x, outputs.out] }]).launch({}, { key0: key[0], key1: key[1], threshold, scale });
}

function cpuDropout({ inputs, outputs, attributes: { key, threshold, scale } }: KernelCall<DropoutSignature>): void {
  const x = loadElements(inputs.x);
  storeElements(
    outputs.out,
    drawOnCpu(key, x.length, (bits, at) => (bits[at % 2] < threshold ? 0 : x[at] * scale)),
  );
}

/** The operator behind `dropout`. Its gradient is the same call on the cotangent, so it saves nothing. */
export const dropoutOperator: Operator<DropoutSignature> = /* @__PURE__ */ new Operator<DropoutSignature>({
  name: 'dropout',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, gpuDropout, cpuDropout),
  gradient: {
    uses: () => [dropoutOperator],
    backward({ cotangents, attributes }) {
      const x = cotangents.out as Tensor;
      return {
        x: dropoutOperator.run(x.context, { dtype: x.dtype, inputs: { x }, outputs: { out: x }, attributes }).out,
      };
    },
  },
});

/** Options of `dropout`. */
export interface DropoutOptions {
  /** The probability of dropping each element, from 0 up to but not including 1. */
  readonly probability: number;
  /** An integer from 0 to 2⁵³ − 1. One seed gives one pattern, so give each layer and step its own. */
  readonly seed: number;
}

/**
 * Sets elements to 0 at random, and divides the rest by `1 − probability`. The pattern is the same on every back end.
 *
 * @example
 * ```ts
 * const x = ctx.tensor([1, 1, 1, 1], [4]);
 * console.log(await dropout(x, { probability: 0.5, seed: 7 }).read()); // each is 0 or 2
 * ```
 */
export function dropout<D extends FloatDType, R extends number>(
  x: Tensor<D, R>,
  options: DropoutOptions & OutOptions<Tensor<NoInfer<D>>>,
): Tensor<D, R> {
  checkTensor('dropout', 'x', x, { dtypes: FLOAT_DTYPES });
  checkOptions('dropout', options, ['probability', 'seed', 'out']);
  const { probability, seed, out } = options;
  if (!(typeof probability === 'number' && probability >= 0 && probability < 1)) {
    throw argumentError('INVALID_ARGUMENT', 'dropout', 'probability', 'at least 0 and below 1', probability);
  }
  checkInteger('dropout', 'seed', seed, 0);
  const [threshold, scale] = [Math.floor(probability * 2 ** 32), Math.fround(1 / (1 - probability))];
  const attributes = { key: randomKey(seed, 'dropout'), threshold, scale };
  const call = { dtype: x.dtype, inputs: { x }, outputs: { out: x }, into: { out }, attributes };
  return dropoutOperator.run(x.context, call).out as Tensor<D, R>;
}
