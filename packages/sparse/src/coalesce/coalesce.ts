import type { DType, Tensor } from '@wgops/core';
import { DTYPES, kernelPair } from '@wgops/core/internal';
import { Operator } from '@wgops/core/kernel';
import { afterCount, relabel } from '../convert/after-count.js';
import { gather, maskAsOperator } from '../mask-as/mask-as.js';
import { LAYOUTS, Pattern } from '../pattern/pattern.js';
import { allAxes, axisWeights, project, readLast, take } from '../pattern/project.js';
import { coalescedPattern, coordinatesOf } from '../pattern/rows.js';
import { findOffsets, invert } from '../pattern/sort.js';
import { runsOf } from '../pattern/views.js';
import type { SumByKeySignature } from '../signatures.js';
import { checkSparse, type SparseLayout, SparseTensor } from '../tensor.js';
import { sumByKeyOnCpu, sumByKeyOnGpu } from '../to-dense/sum-by-key.js';

/** The operator behind `coalesce`, and `toCsr` of a sparse tensor. Its keys number the distinct places. */
export const coalesceOperator: Operator<SumByKeySignature> = /* @__PURE__ */ new Operator({
  name: 'coalesce',
  kernels: /* @__PURE__ */ kernelPair(DTYPES, sumByKeyOnGpu, sumByKeyOnCpu, { layouts: LAYOUTS }),
  gradient: {
    uses: () => [maskAsOperator],
    saves: ['keys'],
    backward: ({ cotangents, attributes }) => ({
      values: gather('coalesce', destinationsOf(attributes as Pattern), cotangents.out as Tensor),
    }),
  },
});

/** Which of the coalesced entries each entry goes to, as a pattern along their one axis. */
function destinationsOf(pattern: Pattern): Pattern {
  return pattern.derive('destinations', () => {
    const { keys, order } = runsOf('coalesce', pattern);
    const indices = project('coalesce', keys, [[1]], [1, pattern.nnz], invert('coalesce', order));
    return { pattern: new Pattern([pattern.distinct as number], { indices }, false) };
  }).pattern;
}

/** The pattern of the `count` distinct places. */
function mergedOf(caller: string, pattern: Pattern, count: number, layout: SparseLayout): Pattern {
  return pattern.derivePattern(`coalesced ${layout}`, () => {
    const { shape } = pattern;
    const { keys, order } = runsOf(caller, pattern);
    const firsts = take(caller, order, count, findOffsets(caller, keys, count));
    const weights = axisWeights(shape, allAxes(shape));
    const indices = project(caller, coordinatesOf(caller, pattern), weights, [shape.length, count], firsts);
    return coalescedPattern(caller, indices, shape, layout);
  });
}

async function countPlaces(caller: string, pattern: Pattern): Promise<number> {
  pattern.distinct ??= 1 + (await readLast(caller, runsOf(caller, pattern).keys, -1));
  return pattern.distinct;
}

/** `a`, which is not known to be coalesced, coalesced into `layout`. */
export function merge(caller: string, a: SparseTensor, layout: SparseLayout): Promise<SparseTensor> {
  const { context, dtype, pattern } = a;
  return afterCount(
    a.values,
    () => countPlaces(caller, pattern),
    (values, count) => {
      const { out } = coalesceOperator.run(context, {
        caller,
        dtype,
        layout: pattern.layout,
        inputs: { values, ...runsOf(caller, pattern) },
        outputs: { out: { shape: values.shape.with(0, count), dtype } },
        attributes: pattern,
      });
      return new SparseTensor(mergedOf(caller, pattern, count, layout), out);
    },
  );
}

/**
 * `a` with its entries in row-major order, and those at one place summed. The first call for a pattern reads their
 * number back from the device. Only an asynchronous scope owns the result.
 *
 * @example
 * ```ts
 * const a = await coalesce(cooTensor([[2, 0, 2]], ctx.tensor([1, 2, 3], [3]), [3]));
 * console.log(await a.indices.read(), await a.values.read()); // [0, 2], [2, 4]
 * ```
 */
export async function coalesce<D extends DType, L extends SparseLayout>(
  a: SparseTensor<D, L>,
): Promise<SparseTensor<D, L>> {
  checkSparse('coalesce', 'a', a);
  const result = a.pattern.isCoalesced ? relabel(a, (same) => same) : merge('coalesce', a, a.layout);
  return result as Promise<SparseTensor<D, L>>;
}
