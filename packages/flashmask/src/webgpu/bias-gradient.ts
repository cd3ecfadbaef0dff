// The bias's gradient, which is that of the logits, summed over the bias's broadcast axes. A workgroup owns a square block
// of the result, and adds up in registers every block of scores that read it. So the order is fixed, and there is no
// scratch space. It recomputes S and dP in f32, a 4 × 4 register tile to a thread, and serves every variant.
import type { Context, FloatDType, Tensor } from '@wgops/core';
import { unroll, vec4Type } from '@wgops/core/internal';
import { defineShader, dispatch, FLOAT_FUNCTIONS, quadFunctions, reads, wgsl, writes } from '@wgops/core/kernel';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { DROPOUT_FUNCTIONS } from '../dropout.js';
import { LIST_HEADER, TILE } from '../plan/layout.js';
import { HIDES } from './common/mask.js';
import type { Operand, PassConfig } from './common/passes.js';
import { POSITIONS, STATS, statIndex } from './common/row-stats.js';
import { PLAN_FUNCTIONS, UNIFORMS } from './common/scheduler.js';
import { type ScoreMods, scoreModDeclarations } from './common/score-mods.js';
import { type AttentionCall, uniformsOf } from './launch/grid.js';
import { EXACT_FUNCTIONS } from './portable/fma.js';
import type { Bindings } from './variant.js';

const BLOCK = 64;
/** The threads along a side of the block. */
const SIDE = BLOCK / 4;
/** A stage holds four vec4s of each row. This is from one to the next, with two to spare against bank conflicts. */
const STRIDE = BLOCK + 2;

type Config = Pick<PassConfig, 'dtype' | 'hasDropout'> & { readonly mods: ScoreMods; readonly result: FloatDType };

/** Declares `{name}{r}`: the products of this thread's query `r` with its four keys. */
function gemm(name: string, ofQueries: Operand, ofKeys: Operand, vec4s: string): string {
  const stage = (side: number, tensor: Operand, row: string): string =>
    `staged[${side}][place] = select(vec4f(), unpackQuad(${tensor}[${row} * ${vec4s} + column]), column < ${vec4s});`;
  return wgsl`
    ${unroll(4, (r) => `var ${name}${r} = vec4f();`)}
    for (var first = 0u; first < ${vec4s}; first += 4u) {
      let column = first + thread % 4u;
      ${[stage(0, ofQueries, 'stagedQuery'), stage(1, ofKeys, 'stagedKey')]}
      workgroupBarrier();
      for (var at = 0u; at < ${4 * STRIDE}u; at += ${STRIDE}u) {
        ${unroll(4, (r) => [`let a${r} = staged[0][at + ${r * SIDE}u + threadRow];`, `let b${r} = staged[1][at + ${r * SIDE}u + threadColumn];`])}
        ${unroll(4, (r) => `${name}${r} = vec4f(${[...'xyzw'].map((part, c) => `dotOnto(${name}${r}.${part}, a${r}, b${c})`).join(', ')});`)}
      }
      workgroupBarrier();
    }`;
}

function declareLogitGradients({ hasDropout }: Config): string {
  const stat = (name: keyof typeof STATS): string =>
    `stats[statAt(batch * params.queryHeads + head, token, ${STATS[name]}u)]`;
  const salt = 'querySalts(batch, head, positionsOf(params.queryPositions, vec4u(token))).x';
  const isKept = `areKept(${salt}, keySalts(positionsOf(params.keyPositions, firstKey + vec4u(0u, 1u, 2u, 3u))))`;
  return wgsl`
    // P (dP - delta) for a query and four keys. \`row-stats.ts\` explains an lse that is a NaN.
    fn logitGradients(batch: u32, head: u32, query: u32, firstKey: u32, records: u32, s: vec4f, dp: vec4f) -> vec4f {
      let token = min(query, params.queryLength - 1u);
      let logits = logitsOf(s, params.scale, scoreRowOf(batch, head, token), firstKey);
      var exponents = logits.values * ${Math.LOG2E} - ${stat('lse')};
      if (isNan(${stat('lse')})) {
        exponents = gapToMax(logits.values, vec4f(${stat('rowMax')})) * ${Math.LOG2E} - ${stat('lseOverMax')};
      }
      let p = keepNans(exp2(min(exponents, vec4f())), exponents);
      let kept = ${hasDropout ? `select(vec4f(), dp * params.keepScale, ${isKept})` : 'dp'};
      let isMasked = vec4(${[0, 1, 2, 3].map((at) => `hides(plan[records + firstKey + ${at}u], query)`).join(', ')});
      return select(p * (kept - ${stat('delta')}), vec4f(), isMasked | logits.hidden | vec4(query != token));
    }`;
}

const IS_SKIPPED = /* @__PURE__ */ wgsl`
  // By a key tile's block list, which never overflows.
  fn isSkipped(list: u32, queryTile: u32) -> bool {
    var kind = 0u;
    for (var slot = 0u; slot < params.slots; slot++) {
      let run = planWord(list + ${LIST_HEADER}u + slot);
      if (run >> 2u > queryTile) { break; }
      kind = run & 3u;
    }
    return kind == ${TILE_KINDS.skipped}u;
  }`;

const biasShader = /* @__PURE__ */ defineShader('attention bias gradient', (config: Config) => ({
  bindings: {
    ...Object.fromEntries(['q', 'k', 'v', 'dOut'].map((name) => [name, reads(vec4Type(config.dtype))])),
    ...{ bias: reads('u32'), plan: reads('vec4u'), stats: reads('f32'), dBias: writes(vec4Type(config.result)) },
  },
  uniforms: {
    ...UNIFORMS,
    ...({ headVec4s: 'u32', valueVec4s: 'u32', biasHeads: 'u32', biasRows: 'u32' } as const),
    // The blocks in a workgroup's sum, and how many heads and blocks of rows those span.
    ...({ terms: 'u32', summedHeads: 'u32', summedBlocks: 'u32' } as const),
  },
  threads: SIDE * SIDE,
  declarations: [
    [FLOAT_FUNCTIONS, quadFunctions(config.dtype), EXACT_FUNCTIONS, PLAN_FUNCTIONS, POSITIONS, IS_SKIPPED, HIDES],
    [config.hasDropout && DROPOUT_FUNCTIONS, statIndex('tilesIn(params.queryLength)')],
    [scoreModDeclarations(config.mods, 'query'), declareLogitGradients(config)],
    `var<workgroup> staged: array<array<vec4f, ${4 * STRIDE}>, 2>;`,
  ],
  main: wgsl`
    let blocks = (vec2u(params.biasRows, params.keyLength) + ${BLOCK - 1}u) / ${BLOCK}u;
    let firstKey = group % blocks.y * ${BLOCK}u;
    let ownBlock = group / blocks.y % blocks.x;
    let plane = group / blocks.y / blocks.x;
    let threadRow = thread / ${SIDE}u;
    let threadColumn = thread % ${SIDE}u;
    let place = thread % 4u * ${STRIDE}u + thread / 4u % 4u * ${SIDE}u + thread / 16u;
    ${unroll(4, (r) => `var sum${r} = vec4f();`)}
    for (var term = 0u; term < params.terms; term++) {
      let firstQuery = (ownBlock + term % params.summedBlocks) * ${BLOCK}u;
      let head = plane % params.biasHeads + term / params.summedBlocks % params.summedHeads;
      let batch = plane / params.biasHeads + term / params.summedBlocks / params.summedHeads;
      let list = params.lists + (sliceOf(batch, head) * tilesIn(params.keyLength) + firstKey / ${TILE}u) * (${LIST_HEADER}u + params.slots);
      if (isSkipped(list, firstQuery / ${TILE}u)) { continue; }
      let tokens = min(vec2u(firstQuery, firstKey) + thread / 4u, vec2u(params.queryLength, params.keyLength) - 1u);
      let stagedQuery = (batch * params.queryLength + tokens.x) * params.queryHeads + head;
      let stagedKey = (batch * params.keyLength + tokens.y) * params.keyHeads + head / (params.queryHeads / params.keyHeads);
      ${[gemm('s', 'q', 'k', 'params.headVec4s'), gemm('dp', 'dOut', 'v', 'params.valueVec4s')]}
      let records = planWord(list + 1u) * params.keyLength;
      ${unroll(4, (r) => `sum${r} += logitGradients(batch, head, firstQuery + 4u * threadRow + ${r}u, firstKey + 4u * threadColumn, records, s${r}, dp${r});`)}
    }
    if (params.biasRows == 1u) {
      staged[0][thread] = (sum0 + sum1) + (sum2 + sum3);
      workgroupBarrier();
      sum0 = vec4f();
      for (var other = threadColumn; other < ${SIDE * SIDE}u; other += ${SIDE}u) { sum0 += staged[0][other]; }
    }
    let vec4s = (params.keyLength + 3u) / 4u;
    let column = firstKey / 4u + threadColumn;
    let row = ownBlock * ${BLOCK}u + 4u * threadRow;
    ${unroll(4, (r) => {
      const stored = config.result === 'f32' ? `sum${r}` : `packQuad(sum${r})`;
      return `if (row + ${r}u < params.biasRows && column < vec4s) { dBias[(plane * params.biasRows + row + ${r}u) * vec4s + column] = ${stored}; }`;
    })}`,
}));

/** Writes `dBias`, whose rows are padded to a multiple of four. */
export function biasGradient(context: Context, call: AttentionCall, bindings: Bindings, dBias: Tensor): void {
  const { headSize, valueSize, mods, dropout } = call;
  const [biasBatch, biasHeads, biasRows, keys] = dBias.shape;
  const blocksIn = (length: number): number => Math.ceil(length / BLOCK);
  const [summedHeads, summedBlocks] = [call.queryHeads / biasHeads, biasRows === 1 ? blocksIn(call.queryLength) : 1];
  const terms = (biasBatch === 1 ? call.batch : 1) * summedHeads * summedBlocks;
  const [dtype, result] = [bindings.q?.dtype, dBias.dtype] as FloatDType[];
  const own = {
    headVec4s: headSize / 4,
    valueVec4s: valueSize / 4,
    biasHeads,
    biasRows,
    terms,
    summedHeads,
    summedBlocks,
  };
  dispatch(context, biasShader({ dtype, result, mods: mods as ScoreMods, hasDropout: dropout !== undefined }), {
    bindings: { ...bindings, dBias },
    uniforms: { ...uniformsOf(call, 'key', BLOCK, 1), ...own },
    groups: biasBatch * biasHeads * blocksIn(biasRows) * blocksIn(keys),
    flopsPerGroup: terms * 2 * BLOCK * BLOCK * (headSize + valueSize),
  });
}
