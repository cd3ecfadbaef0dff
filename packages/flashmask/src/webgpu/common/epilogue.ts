// The functions that write a kernel's results to global memory.
import { type Code, wgsl } from '@wgops/core/kernel';
import { REDO_BITS } from '../redo.js';
import { GEMMS, type PassConfig, type Result, widthOf } from './passes.js';
import { EMPTY_LSE, STATS } from './row-stats.js';
import { FINISH_SOFTMAX, sinkOf, storeLse } from './softmax.js';

/** The values that a thread stores at a time. A chunk of halves is one element of the binding. */
export type ChunkSize = 4 | 8;

/** The WGSL types of a chunk's f32 values, and of a result's elements. */
export const CHUNK_TYPES = {
  4: { values: 'vec4f', element: 'vec2u' },
  8: { values: 'mat2x4f', element: 'vec4u' },
} as const;

/** Declares `packLow(values)`: what rounding them to bf16 leaves out, cut to bf16. Needs `quadFunctions('bf16')`. */
export const PACK_LOW: string = `
  fn packLow(values: vec4f) -> vec2u {
    let bits = bitcast<vec4u>(values - unpackQuad(packQuad(values)));
    return (bits.xz >> vec2u(16u)) | (bits.yw & vec2u(0xffff0000u));
  }`;

/** The statements that store `values` as chunk `index` of a result. */
function storeChunk(result: string, dtype: string, size: ChunkSize, pack: string = 'packResult'): Code {
  const { element } = CHUNK_TYPES[size];
  const parts = size === 4 ? ['values.xy', 'values.zw'] : ['values[0]', 'values[1]'];
  if (dtype === 'f32') return parts.map((part, at) => `${result}[2u * index + ${at}u] = bitcast<${element}>(${part});`);
  return `${result}[index] = ${element}(${(size === 4 ? ['values'] : parts).map((part) => `${pack}(${part})`).join(', ')});`;
}

/**
 * Under split-KV, `out` and `lse` are scratch space for `combine.ts`: each split's accumulators in f32, and its rowMax
 * and rowSum. One shader does both, so that a longer sequence compiles nothing.
 */
function declareFinishRow(config: PassConfig): string {
  return wgsl`
    ${[FINISH_SOFTMAX, config.results.outLow && PACK_LOW]}
    // Returns the factor from a row's accumulators to its output. The row's leading thread also stores its lse.
    fn finishRow(work: WorkTile, row: Row, scales: Scales, rowMax: f32, rowSum: f32, isLeader: bool) -> f32 {
      let maxLogit = safeMax(rowMax) * (scales.score / LOG2_E);
      let unbias = exp2(-P_BIAS);
      if (params.splits > 1u) {
        if (isLeader && isStored(row, ${REDO_BITS.out}u)) {
          let split = row.index * params.splits + work.split;
          lse[2u * split] = bitcast<u32>(maxLogit);
          lse[2u * split + 1u] = bitcast<u32>(rowSum * unbias);
        }
        return scales.out * unbias;
      }
      let end = finishSoftmax(maxLogit, rowSum * unbias, ${sinkOf(config, 'row.head')});
      if (isLeader && isStored(row, ${REDO_BITS.out}u)) { ${storeLse('(work.batch * params.queryHeads + row.head) * params.queryLength + row.token', !!config.results.logSum)} }
      return scales.out * unbias * end.factor;
    }`;
}

function declareStoreStats(config: PassConfig): string {
  const stat = (name: keyof typeof STATS): string => `stats[statAt(plane, row.token, ${STATS[name]}u)]`;
  return wgsl`
    ${FINISH_SOFTMAX}
    // Completes the statistics of a marked row. Until then its delta holds only -dLse.
    fn store_stats(work: WorkTile, row: Row, scales: Scales, rowMax: f32, rowSum: f32, deltaSum: f32) {
      if (!isStored(row, ${REDO_BITS.stats}u)) { return; }
      let plane = work.batch * params.queryHeads + row.head;
      let signedMax = safeMax(rowMax) * scales.q;
      var logit = ${sinkOf(config, 'row.head')};
      if (logit << 1u < 0xff000000u) { logit = bitcast<u32>(bitcast<f32>(logit) - signedMax${!config.mods && ' * params.scale'}); }
      let end = finishSoftmax(0.0, rowSum, logit);
      ${stat('lseOverMax')} = select(bitcast<f32>(end.lse) * LOG2_E, ${EMPTY_LSE}, bitcast<u32>(end.factor) == 0u);
      ${stat('delta')} += deltaSum * end.factor * params.keepScale;
      ${stat('rowMax')} = signedMax;
      ${stat('sinkWeight')} = end.sinkWeight;
    }`;
}

/** Declares `store_{result}(work, row, chunk, values)` for each result of the pass. A row's splits lie side by side. */
export function epilogueDeclarations(config: PassConfig, size: ChunkSize, isRedo: boolean): string {
  const declare = (result: Result): string => {
    const chunks = widthOf(config, result) / size;
    const store = (dtype: string = config.dtype): Code => storeChunk(result, dtype, size);
    const storeOut = [
      store(config.results.out),
      config.results.outLow && storeChunk('outLow', config.dtype, size, 'packLow'),
    ];
    return wgsl`
      fn store_${result}(work: WorkTile, row: Row, chunk: u32, values: ${CHUNK_TYPES[size].values}) {
        if (!isStored(row, ${REDO_BITS[result]}u) || chunk >= ${chunks}u) { return; }
        let index = (row.index * params.splits + work.split) * ${chunks}u + chunk;
        ${result === 'out' ? ['if (params.splits > 1u) {', store('f32'), '} else {', storeOut, '}'] : store(config.results[result])}
      }`;
  };
  return wgsl`
    fn isStored(row: Row, bit: u32) -> bool {
      return row.exists${isRedo && ' && isMarked(row.index, bit)'};
    }
    ${config.pass === 'forward' && declareFinishRow(config)}
    ${config.pass === 'stats' && declareStoreStats(config)}
    ${GEMMS[config.pass].outputs.map(({ result }) => declare(result))}`;
}
