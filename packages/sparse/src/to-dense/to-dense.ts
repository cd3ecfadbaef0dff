import type { DType, OutOptions, Tensor } from '@wgops/core';
import { checkFits, checkOptions, DTYPES, kernelPair } from '@wgops/core/internal';
import { Operator } from '@wgops/core/kernel';
import { gather, maskAsOperator } from '../mask-as/mask-as.js';
import type { Pattern } from '../pattern/pattern.js';
import { LAYOUTS } from '../pattern/pattern.js';
import { placesOf } from '../pattern/views.js';
import type { SumByKeySignature } from '../signatures.js';
import { checkSparse, type SparseTensor } from '../tensor.js';
import { sumByKeyOnCpu, sumByKeyOnGpu } from './sum-by-key.js';

/** The operator behind `toDense`, and the gradient of `maskAs`. */
export const toDenseOperator: Operator<SumByKeySignature> = /* @__PURE__ */ new Operator({
  name: 'toDense',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, sumByKeyOnGpu, sumByKeyOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [maskAsOperator],
    saves: ['keys'],
    backward: ({ cotangents, attributes }) => ({
      values: gather('toDense', attributes as Pattern, cotangents.out as Tensor),
    }),
  },
});

/** Zeros, with each of `values` added at the place of its entry in `pattern`. */
export function scatterAdd(caller: string, pattern: Pattern, values: Tensor, out?: Tensor): Tensor {
  const { context, dtype } = values;
  const shape = [...pattern.shape, ...values.shape.slice(1)];
  const call = { caller, dtype, layout: pattern.layout, outputs: { out: { shape, dtype } }, into: { out } };
  checkFits(caller, context, shape, dtype);
  if (out !== undefined) toDenseOperator.check(context, { ...call, inputs: { values } });
  const inputs = { values, ...placesOf(caller, pattern) };
  return toDenseOperator.run(context, { inputs, attributes: pattern, ...call }).out;
}

/**
 * `a` as a dense tensor. Entries at one place are summed, in f32 if they are floats; bools are joined by *or*.
 *
 * @example
 * ```ts
 * const a = csrTensor([0, 2, 3], [0, 2, 1], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await toDense(a).read()); // [1, 0, 2, 0, 3, 0]
 * ```
 */
export function toDense<D extends DType>(a: SparseTensor<D>, options: OutOptions<Tensor<NoInfer<D>>> = {}): Tensor<D> {
  checkSparse('toDense', 'a', a);
  checkOptions('toDense', options, ['out']);
  return scatterAdd('toDense', a.pattern, a.values, options.out) as Tensor<D>;
}
