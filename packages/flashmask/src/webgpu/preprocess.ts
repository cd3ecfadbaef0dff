// The backward's preprocess: each query's `delta = dOut·out − dLse`, and its lse in base 2. `common/row-stats.ts` has
// the layout, and says what happens to a row whose lse is too large.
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
import { EMPTY_LSE, STAT_WORDS, STATS, statIndex } from './common/row-stats.js';
import { FINISH_SOFTMAX } from './common/softmax.js';
import { MAGNITUDE_DECLARATIONS, magnitudeSlot, VISIT_UNIFORMS, type Visits, visitUniforms } from './magnitudes.js';
import { MARK_ROW, REDO_BITS } from './redo.js';
import { LOCATE_TILE, ROW_THREADS, ROW_UNIFORMS, reduceRows, rowDeclarations, rowUniforms } from './row-reduction.js';

/** Past this, rounding an lse costs P about the dtype's tolerance in f32, and a tenth of it in halves. */
function largestLse(dtype: FloatDType): string {
  return dtype === 'f32' ? '64.0' : '1024.0';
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
    fn addVec4(terms: Terms, index: u32) -> Terms {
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
    // The stats pass adds a marked row's dOut·out.
    row.dot = select(select(row.dot, 0.0, isLarge)${hasLseCotangent && ' - dLse[index]'}, 0.0, isEmpty);
    let exponent = select(own * ${Math.LOG2E}, ${EMPTY_LSE}, isEmpty);
    ${store('lse', 'select(bitcast<u32>(exponent), 0x7fc00000u, isLarge)')}
    ${store('delta', 'row.dot')}
    ${dtype === 'bf16' && store('lseOverMax', '0.0')}
    ${hasSink && store('sinkWeight', 'select(expBelow(sink[head], own), f32(isLarge), isLarge || isEmpty)')}
    ${store('dOutNorm', 'row.norm')}`;
}

const preprocessShader = /* @__PURE__ */ defineShader('attentionPreprocess', (config: Config) => {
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
      magnitudes: measures && writes('atomic<u32>'),
    },
    uniforms: { ...ROW_UNIFORMS, ...VISIT_UNIFORMS },
    threads: ROW_THREADS,
    declarations: [
      [FLOAT_FUNCTIONS, quadFunctions(dtype), rowDeclarations(true), measures && MAGNITUDE_DECLARATIONS],
      [MARK_ROW, hasSink && FINISH_SOFTMAX, statIndex('params.tiles'), declareTerms(config)],
    ],
    main: wgsl`
      ${[LOCATE_TILE, reduceRows(true)]}
      if (thread < ${TILE}u) {
        ${storeRow(config)}
      }
      ${measures && `if (isVisited(batch, head, tile)) { raiseMagnitudes(thread, batch, head, ${magnitudeSlot('dOut')}u, row); }`}`,
  };
});

/** Computes `stats`, marks the rows whose lse is too large, and if `magnitudes` are given adds those of `dOut`. */
export function preprocess(
  context: Context,
  visits: Visits,
  tensors: Record<'out' | 'dOut' | 'lse' | 'redo', Tensor> &
    Partial<Record<'outLow' | 'dLse' | 'sink' | 'magnitudes', Tensor>>,
): Tensor {
  const { shape, dtype } = tensors.out;
  const rows = rowUniforms(shape);
  const stats = scratch(context, [shape[0], rows.heads, (rows.tiles * TILE) / 4, STAT_WORDS, 4], 'f32');
  const config = {
    dtype: dtype as FloatDType,
    hasOutLow: tensors.outLow !== undefined,
    hasLseCotangent: tensors.dLse !== undefined,
    hasSink: tensors.sink !== undefined,
    measures: tensors.magnitudes !== undefined,
  };
  dispatch(context, preprocessShader(config), {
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
  const [batch, heads, vec4s] = stats.shape;
  const uniforms = { batch, tiles: (4 * vec4s) / TILE };
  dispatch(context, sinkShader(undefined), { bindings: { stats, dSink }, uniforms, groups: heads });
}
