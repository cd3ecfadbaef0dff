import { cast, type Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { FLOAT_DTYPES, Operator } from '@wgops/core/kernel';
import { gather, maskAsOperator } from '../mask-as/mask-as.js';
import { type Indices, Pattern } from '../pattern/pattern.js';
import { project, take } from '../pattern/project.js';
import { coordinatesOf } from '../pattern/rows.js';
import { findOffsets, findRuns, invert } from '../pattern/sort.js';
import { placesOf } from '../pattern/views.js';
import type { SumRepeatsSignature } from '../signatures.js';
import { sumRepeatsOnCpu } from './cpu.js';
import { sumRepeatsOnGpu } from './webgpu.js';

const CALLER = 'softmax';

/** The first entry at each entry's place, as a pattern along the entries. */
function firstsOf(pattern: Pattern): Pattern {
  return pattern.derive('firsts', () => {
    const { nnz, shape } = pattern;
    const { keys, order } = findRuns(CALLER, coordinatesOf(CALLER, pattern), shape);
    const runs = take(CALLER, keys, nnz, invert(CALLER, order));
    const starts = take(CALLER, findOffsets(CALLER, keys, nnz), nnz, runs);
    return { pattern: new Pattern([nnz], { indices: project(CALLER, order, [[1]], [1, nnz], starts) }, false) };
  }).pattern;
}

/** The operator that gives `softmax` its logits, where entries may repeat. */
export const sumRepeatsOperator: Operator<SumRepeatsSignature> = /* @__PURE__ */ new Operator({
  name: 'sumRepeats',
  kernels: /* @__PURE__ */ kernelPair(FLOAT_DTYPES, sumRepeatsOnGpu, sumRepeatsOnCpu, { layouts: ['coo'] }),
  gradient: {
    uses: () => [maskAsOperator],
    saves: ['keys'],
    backward({ cotangents, wanted, attributes }): Partial<SumRepeatsSignature['inputs']> {
      const sums = gather(CALLER, attributes as Pattern, cotangents.out as Tensor);
      return { x: wanted.x && (wanted.x.dtype === 'f32' ? sums : cast(sums, wanted.x.dtype)) };
    },
  },
});

/** In f32, the sum of `x` at each place for the first entry there, and −∞ for the others. */
export function sumRepeats(pattern: Pattern, x: Tensor): Tensor {
  const firsts = firstsOf(pattern);
  const { keys, order } = placesOf(CALLER, firsts);
  return sumRepeatsOperator.run(x.context, {
    caller: CALLER,
    dtype: x.dtype,
    layout: 'coo',
    inputs: { x, keys, order: order as Indices },
    outputs: { out: { shape: x.shape, dtype: 'f32' } },
    attributes: firsts,
  }).out;
}
