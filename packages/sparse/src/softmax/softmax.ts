import { cast, type FloatDType, type OutOptions, type Tensor } from '@wgops/core';
import { checkBoolean, checkFits, checkOptions, kernelPair } from '@wgops/core/internal';
import { FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import type { Pattern } from '../pattern/pattern.js';
import { LAYOUTS } from '../pattern/pattern.js';
import { groupsOf, linesOf } from '../pattern/views.js';
import type { RowInputs, SoftmaxGradientSignature, SoftmaxSignature } from '../signatures.js';
import { checkMatrix, checkSparse, resultOn, type SparseLayout, type SparseTensor } from '../tensor.js';
import { backwardOnCpu, softmaxOnCpu } from './cpu.js';
import { sumRepeats } from './sum-repeats.js';
import { backwardOnGpu, softmaxOnGpu } from './webgpu.js';

/** Options of {@link softmax}. `out` receives the values. */
export interface SoftmaxOptions<D extends FloatDType = FloatDType> extends OutOptions<Tensor<D>> {
  /** Makes each of the entries at one place a term of its own, as parallel edges of a graph are. By default they add up. */
  readonly parallelEdges?: boolean;
}

function rowInputs(pattern: Pattern): RowInputs {
  const { offsets, order } = groupsOf('softmax', pattern, 'row');
  return { offsets, order, rows: linesOf('softmax', pattern, 'row') };
}

/** The operator behind `softmax`. */
export const softmaxOperator: Operator<SoftmaxSignature> = /* @__PURE__ */ new Operator({
  name: 'softmax',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, softmaxOnGpu, softmaxOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [softmaxGradientOperator],
    saves: ['out', 'rows'],
    backward: ({ cotangents: { out }, saved, attributes }) => ({
      x: softmaxBackward(attributes as Pattern, { scale: saved.out, value: out, left: saved.out, right: out }),
    }),
  },
});

/** Softmax's gradient. Each of its own gradients has the same form, which gives every order. */
export const softmaxGradientOperator: Operator<SoftmaxGradientSignature> = /* @__PURE__ */ new Operator({
  name: 'softmaxGradient',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, backwardOnGpu, backwardOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [softmaxGradientOperator],
    saves: ['scale', 'value', 'left', 'right', 'rows'],
    backward({ cotangents, saved: { scale, value, left, right }, wanted, attributes }) {
      const pattern = attributes as Pattern;
      const cotangent = cotangents.out as Tensor;
      return {
        scale: wanted.scale && softmaxBackward(pattern, { scale: cotangent, value, left, right }),
        value: wanted.value && softmaxBackward(pattern, { scale: cotangent, value: scale }),
        left: wanted.left && softmaxBackward(pattern, { scale: right as Tensor, left: cotangent, right: scale }),
        right: wanted.right && softmaxBackward(pattern, { scale: left as Tensor, left: cotangent, right: scale }),
      };
    },
  },
});

function softmaxBackward(pattern: Pattern, terms: Omit<SoftmaxGradientSignature['inputs'], keyof RowInputs>): Tensor {
  const { context, dtype, shape } = terms.scale;
  const call = { inputs: { ...terms, ...rowInputs(pattern) }, outputs: { out: { shape, dtype } }, attributes: pattern };
  return softmaxGradientOperator.run(context, { caller: 'softmax', dtype, layout: pattern.layout, ...call }).out;
}

function normalize(pattern: Pattern, x: Tensor, out?: Tensor): Tensor {
  const { context, dtype, shape } = x;
  const call = { inputs: { x, ...rowInputs(pattern) }, outputs: { out: { shape, dtype } }, into: { out } };
  return softmaxOperator.run(context, { dtype, layout: pattern.layout, attributes: pattern, ...call }).out;
}

/**
 * The softmax of each row of `a`, over the places that it stores: the other elements count as −∞, and stay absent.
 * Entries at one place add up. The first of them gets that place's result, and the others get 0.
 *
 * @example
 * ```ts
 * const a = csrTensor([0, 2, 3], [0, 2, 1], ctx.tensor([1, 2, 3], [3]), [2, 3]);
 * console.log(await softmax(a).values.read()); // [0.269, 0.731, 1]
 * ```
 */
export function softmax<D extends FloatDType, L extends SparseLayout>(
  a: SparseTensor<D, L>,
  options: SoftmaxOptions<NoInfer<D>> = {},
): SparseTensor<D, L> {
  checkSparse('softmax', 'a', a, { dtypes: FLOAT_DTYPES });
  checkMatrix('softmax', 'a', a);
  checkOptions('softmax', options, ['parallelEdges', 'out']);
  const { context, dtype, layout, pattern, values: x } = a;
  const { parallelEdges = false, out } = options;
  checkBoolean('softmax', 'parallelEdges', parallelEdges);
  const call = { dtype, layout, outputs: { out: { shape: x.shape, dtype } }, into: { out } };
  checkFits('softmax', context, [pattern.rowCount + 1], 'i32');
  if (out !== undefined) softmaxOperator.check(context, { ...call, inputs: { x } });
  if (parallelEdges || pattern.isCoalesced) return resultOn(pattern, normalize(pattern, x, out), out);
  const values = context.scope(() => {
    const logits = sumRepeats(pattern, x);
    return dtype === 'f32' ? normalize(pattern, logits, out) : cast(normalize(pattern, logits), dtype, { out });
  });
  return resultOn(pattern, values, out);
}
