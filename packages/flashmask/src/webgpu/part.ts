// The backward over one of two parts of the keys. With the merged `out` and `lse`, the mainloops need nothing more. But the
// `stats` pass has taken the softmax of a marked row over this part alone, and bf16's dQ on CUDA relies on a row's sum of dS.
//
// With the part's weight w and its own result o, let gap = dOut·(o − out). Then P is w times the part's own softmax, delta
// is the part's own less gap, and the row of dS adds up to what it would if the cotangent of lse were w (dLse + gap).
// Where neither needs the gap, it is not computed.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { vec4Type } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  FLOAT_FUNCTIONS,
  quadFunctions,
  reads,
  scratch,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';
import { EMPTY_LSE, STATS, statIndex } from './common/row-stats.js';
import { IS_MARKED, REDO_BITS } from './redo.js';
import { LOCATE_TILE, ROW_THREADS, ROW_UNIFORMS, reduceRows, rowDeclarations, rowUniforms } from './row-reduction.js';

const stat = (name: keyof typeof STATS): string => `stats[statAt(plane, token, ${STATS[name]}u)]`;

const partShader = /* @__PURE__ */ defineShader(
  'attentionPart',
  ({ dtype, hasLseCotangent }: { dtype: FloatDType; hasLseCotangent: boolean }) => ({
    bindings: {
      dOut: reads(vec4Type(dtype)),
      difference: reads('vec4f'),
      weights: reads('f32'),
      dLse: hasLseCotangent && reads('f32'),
      redo: reads('u32'),
      stats: writes('f32'),
      partDLse: writes('f32'),
    },
    uniforms: { ...ROW_UNIFORMS, part: 'u32' },
    threads: ROW_THREADS,
    declarations: wgsl`
      ${[FLOAT_FUNCTIONS, quadFunctions(dtype), rowDeclarations(true), statIndex('params.tiles'), IS_MARKED]}
      fn addVec4(terms: Terms, index: u32) -> Terms {
        return addTerms(terms, dot(unpackQuad(dOut[index]), difference[index]), vec4f());
      }`,
    main: wgsl`
      ${LOCATE_TILE}
      var product = 0.0;
      if (${dtype === 'bf16' ? 'true' : `isAnyMarked(${REDO_BITS.stats}u)`}) {
        ${reduceRows(true)}
        product = row.dot;
      }
      let token = tile * ${TILE}u + thread;
      if (thread >= ${TILE}u || token >= params.tokens) { return; }
      let plane = batch * params.heads + head;
      let index = plane * params.tokens + token;
      let pair = 2u * ((batch * params.tokens + token) * params.heads + head);
      let weight = weights[pair + params.part];
      let rest = weights[pair + 1u - params.part];
      let gap = select(rest * select(product, -product, params.part == 1u), 0.0, bitcast<u32>(rest) == 0u);
      partDLse[index] = weight * (gap${hasLseCotangent && ' + dLse[index]'});
      ${stat('lseOverMax')} -= log2(max(weight, 0x1p-126f));
      if (isNan(${stat('lse')})) {
        ${stat('delta')} -= gap;
        ${stat('sinkWeight')} *= weight;
      }
      // This tells a tensor-core kernel that the row's zeros are no underflow.
      if (bitcast<u32>(weight) == 0u) { ${stat('lse')} = ${EMPTY_LSE}; }`,
  }),
);

/** Makes `stats` those of a part, once the `stats` pass has run. Gives what the mainloops must take for `dLse`. */
export function narrowToPart(
  context: Context,
  part: number,
  tensors: Record<'dOut' | 'difference' | 'weights' | 'stats' | 'redo', Tensor> & { dLse?: Tensor },
): Tensor {
  const { shape, dtype } = tensors.dOut;
  const rows = rowUniforms(shape);
  const partDLse = scratch(context, [shape[0], rows.heads, rows.tokens], 'f32');
  dispatch(context, partShader({ dtype: dtype as FloatDType, hasLseCotangent: tensors.dLse !== undefined }), {
    bindings: { partDLse, ...tensors },
    uniforms: { part, ...rows },
    groups: shape[0] * rows.tiles * rows.heads,
  });
  return partDLse;
}
