// The backward's pre-pass. `stats` is what its sweeps need of each query row, in one binding:
// `[B, Hq, padded Sq / 4, STAT_WORDS, 4]`, so that one vec4 holds one statistic of four rows.
//
// A weight is `exp2(q·k · scale · log2(e) − lse)`. But a large f32 has few bits of fraction, and all of a weight lies in the
// fraction of its exponent. So a row with a large lse is marked, and gets a NaN for it. The `stats` sweep then takes that
// row's softmax again, to find its `rowMax` among the products, its `lseOverMax`, and its delta. An exact sweep uses
// those where it meets the NaN. Any other lets the NaN through, and so marks all that the row adds to.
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
  workgroupReduce,
  writes,
} from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';
import { FINISH_DECLARATIONS } from './finish.js';
import { RANGE_DECLARATIONS, rangeSlot, VISIT_UNIFORMS, type Visits, visitUniforms } from './ranges.js';
import { MARK_ROW, REDO_BITS } from './redo.js';
import { LOCATE_TILE, ROW_THREADS, ROW_UNIFORMS, reduceRows, rowDeclarations, rowUniforms } from './row-reduction.js';

/** A row's statistics. Logarithms are in base 2, `delta` is `dOut·out − dLse`, and `dOutNorm` is an L1 norm. */
export const STATS = { lse: 0, delta: 1, sinkWeight: 2, dOutNorm: 3, rowMax: 4, lseOverMax: 5 } as const;
export const STAT_WORDS = 6;

/** The lse of a row that saw nothing, and of those that pad the last tile. It makes every weight 0. */
export const EMPTY_LSE = '1e38';

/** Past this, rounding an lse costs a weight about the dtype's tolerance in f32, and a tenth of it in halves. */
function largestLse(dtype: FloatDType): string {
  return dtype === 'f32' ? '64.0' : '1024.0';
}

/** Declares `statAt(plane, token, word)`, an index into `stats` as scalars. A plane is one batch item and query head. */
export function statIndex(tiles: string): string {
  return wgsl`
    fn statAt(plane: u32, token: u32, word: u32) -> u32 {
      return ((plane * ${tiles} * ${TILE / 4}u + token / 4u) * ${STAT_WORDS}u + word) * 4u + token % 4u;
    }`;
}

interface Config {
  readonly dtype: FloatDType;
  readonly hasOutLow: boolean;
  readonly hasLseCotangent: boolean;
  readonly hasSink: boolean;
  readonly measures: boolean;
}

function declareTerms({ hasOutLow, hasSink }: Config): string {
  // With a sink, a row that sees no key has a finite lse. Its `out` is a constant 0, so its cotangent must not count.
  const cotangent = hasSink
    ? 'select(cotangent, vec4f(), bitcast<vec4u>(result) << vec4u(1u) == vec4u())'
    : 'cotangent';
  return wgsl`
    fn addQuad(terms: Terms, index: u32) -> Terms {
      let cotangent = unpackQuad(dOut[index]);
      let result = unpackQuad(out[index])${hasOutLow && ' + unpackQuad(outLow[index])'};
      return addTerms(terms, dot(${cotangent}, result), cotangent);
    }`;
}

function storeRow({ dtype, hasLseCotangent, hasSink }: Config): string {
  const store = (stat: keyof typeof STATS, value: string): string =>
    `stats[statAt(plane, token, ${STATS[stat]}u)] = bitcast<u32>(${value});`;
  return wgsl`
    let plane = batch * params.heads + head;
    let token = tile * ${TILE}u + thread;
    let index = plane * params.tokens + token;
    let isEmpty = token >= params.tokens || lse[index] == 0xff800000u;
    let own = select(bitcast<f32>(lse[index]), 0.0, isEmpty);
    let isLarge = bitcast<u32>(own) << 1u > bitcast<u32>(${largestLse(dtype)}f) << 1u;
    if (isLarge) { markRow((batch * params.tokens + token) * params.heads + head, ${REDO_BITS.stats}u); }
    // The stats sweep adds a marked row's dOut·out.
    row.dot = select(select(row.dot, 0.0, isLarge)${hasLseCotangent && ' - dLse[index]'}, 0.0, isEmpty);
    let exponent = select(own * ${Math.LOG2E}, ${EMPTY_LSE}, isEmpty);
    ${store('lse', 'select(bitcast<u32>(exponent), 0x7fc00000u, isLarge)')}
    ${store('delta', 'row.dot')}
    ${hasSink && store('sinkWeight', 'select(expBelow(sink[head], own), f32(isLarge), isLarge || isEmpty)')}
    ${store('dOutNorm', 'row.norm')}`;
}

const statsShader = /* @__PURE__ */ defineShader('attentionStats', (config: Config) => {
  const { dtype, hasOutLow, hasLseCotangent, hasSink, measures } = config;
  return {
    bindings: {
      out: reads(vec4Type(dtype)),
      outLow: hasOutLow && reads(vec4Type(dtype)),
      dOut: reads(vec4Type(dtype)),
      lse: reads('u32'),
      dLse: hasLseCotangent && reads('f32'),
      sink: hasSink && reads('f32'),
      stats: writes('u32'),
      redo: writes('atomic<u32>'),
      plan: measures && reads('u32'),
      ranges: measures && writes('atomic<u32>'),
    },
    uniforms: { ...ROW_UNIFORMS, ...VISIT_UNIFORMS },
    threads: ROW_THREADS,
    declarations: [
      [FLOAT_FUNCTIONS, quadFunctions(dtype), rowDeclarations(true), measures && RANGE_DECLARATIONS],
      [MARK_ROW, hasSink && FINISH_DECLARATIONS, statIndex('params.tiles'), declareTerms(config)],
    ],
    main: wgsl`
      ${[LOCATE_TILE, reduceRows(true)]}
      if (thread < ${TILE}u) {
        ${storeRow(config)}
      }
      ${measures && `if (isVisited(batch, head, tile)) { widenRanges(thread, batch, head, ${rangeSlot('dOut')}u, row); }`}`,
  };
});

/** Computes `stats`, marks the rows whose lse is too large, and if `ranges` are given adds those of `dOut`. */
export function rowStats(
  context: Context,
  visits: Visits,
  tensors: Record<'out' | 'dOut' | 'lse' | 'redo', Tensor> &
    Partial<Record<'outLow' | 'dLse' | 'sink' | 'ranges', Tensor>>,
): Tensor {
  const { shape, dtype } = tensors.out;
  const rows = rowUniforms(shape);
  const stats = scratch(context, [shape[0], rows.heads, (rows.tiles * TILE) / 4, STAT_WORDS, 4], 'f32');
  const config = {
    dtype: dtype as FloatDType,
    hasOutLow: tensors.outLow !== undefined,
    hasLseCotangent: tensors.dLse !== undefined,
    hasSink: tensors.sink !== undefined,
    measures: tensors.ranges !== undefined,
  };
  dispatch(context, statsShader(config), {
    bindings: { plan: visits.plan, stats, ...tensors },
    uniforms: Object.assign(visitUniforms(visits, 'query'), rows),
    groups: shape[0] * rows.tiles * rows.heads,
  });
  return stats;
}

/** One workgroup for each head: `dSink = −Σ sinkWeight · delta`. */
const sinkShader = /* @__PURE__ */ defineShader('sinkGradient', () => ({
  bindings: { stats: reads('f32'), dSink: writes('f32') },
  uniforms: { batch: 'u32', tiles: 'u32' },
  threads: 256,
  declarations: [statIndex('params.tiles'), workgroupReduce('sumOf', 'f32', 256, 'a + b')],
  main: wgsl`
    let tokens = params.tiles * ${TILE}u;
    var sum = 0.0;
    for (var row = thread; row < params.batch * tokens; row += 256u) {
      let plane = row / tokens * params.groups + group;
      sum -= stats[statAt(plane, row % tokens, ${STATS.sinkWeight}u)] * stats[statAt(plane, row % tokens, ${STATS.delta}u)];
    }
    sum = sumOf(thread, sum);
    if (thread == 0u) { dSink[group] = sum; }`,
}));

export function sinkGradient(context: Context, stats: Tensor, dSink: Tensor): void {
  const [batch, heads, quads] = stats.shape;
  const uniforms = { batch, tiles: (4 * quads) / TILE };
  dispatch(context, sinkShader(undefined), { bindings: { stats, dSink }, uniforms, groups: heads });
}
