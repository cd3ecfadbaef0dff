import { wgsl } from '@wgops/core/kernel';
import { FINISH_DECLARATIONS, PACK_LOW, sinkOf } from '../finish.js';
import { REDO_BITS } from '../redo.js';
import { EMPTY_LSE, STATS } from '../stats.js';
import { type Result, ROLES, type SweepConfig, widthOf } from './roles.js';

/** Quads in the piece of a row that a thread stores at a time. A piece of halves is one element of the binding. */
export type PieceQuads = 1 | 2;

/** The WGSL types of a piece's values, and of a result's elements. */
export const PIECE_TYPES = {
  1: { values: 'vec4f', element: 'vec2u' },
  2: { values: 'mat2x4f', element: 'vec4u' },
} as const;

/** The statements that store `values` as piece `index` of a result, in a dtype. */
function storePiece(result: string, dtype: string, quads: PieceQuads, pack: string = 'packResult'): string {
  const { element } = PIECE_TYPES[quads];
  const halves = quads === 1 ? ['values.xy', 'values.zw'] : ['values[0]', 'values[1]'];
  if (dtype === 'f32')
    return wgsl`${halves.map((half, at) => `${result}[2u * index + ${at}u] = bitcast<${element}>(${half});`)}`;
  return `${result}[index] = ${element}(${(quads === 1 ? ['values'] : halves).map((quad) => `${pack}(${quad})`).join(', ')});`;
}

/**
 * Declares `finish_out`. When a line is split, `out` and `lse` are scratch space for the merge instead: each split's
 * weighted sum in f32, and its `top` and `total`. One shader does both, so that a longer sequence compiles nothing.
 */
function declareFinish(config: SweepConfig): string {
  return wgsl`
    ${[FINISH_DECLARATIONS, config.results.outLow && PACK_LOW]}
    // Stores the row's lse if this thread leads the row, and gives the factor from its sum to its result.
    fn finish_out(task: Task, row: Row, units: Units, reference: f32, total: f32, leads: bool) -> f32 {
      let top = baseOf(reference) * (units.score / LOG2_E);
      let unbias = exp2(-WEIGHT_BIAS);
      if (params.splits > 1u) {
        if (leads && isStored(row, ${REDO_BITS.out}u)) {
          let part = row.index * params.splits + task.split;
          lse[2u * part] = bitcast<u32>(top);
          lse[2u * part + 1u] = bitcast<u32>(total * unbias);
        }
        return units.out * unbias;
      }
      let end = finishRow(top, total * unbias, ${sinkOf(config.hasSink, 'row.head')});
      if (leads && isStored(row, ${REDO_BITS.out}u)) { lse[(task.batch * params.queryHeads + row.head) * params.queryLength + row.token] = end.lse; }
      return units.out * unbias * end.factor;
    }`;
}

/** Declares `store_stats`, which completes the statistics of a marked row. Its delta holds `−dLse` until then. */
function declareStoreStats({ hasSink }: SweepConfig): string {
  const stat = (name: keyof typeof STATS): string => `stats[statAt(plane, row.token, ${STATS[name]}u)]`;
  return wgsl`
    ${FINISH_DECLARATIONS}
    fn store_stats(task: Task, row: Row, units: Units, reference: f32, total: f32, dotTotal: f32) {
      if (!isStored(row, ${REDO_BITS.stats}u)) { return; }
      let plane = task.batch * params.queryHeads + row.head;
      let rowMax = baseOf(reference) * units.q;
      var logit = ${sinkOf(hasSink, 'row.head')};
      if (logit << 1u < 0xff000000u) { logit = bitcast<u32>(bitcast<f32>(logit) - rowMax * params.scale); }
      let end = finishRow(0.0, total, logit);
      ${stat('lseOverMax')} = select(bitcast<f32>(end.lse) * LOG2_E, ${EMPTY_LSE}, bitcast<u32>(end.factor) == 0u);
      ${stat('delta')} += dotTotal * end.factor * params.keepScale;
      ${stat('rowMax')} = rowMax;
      ${stat('sinkWeight')} = end.sinkWeight;
    }`;
}

/** Declares `store_result(task, row, piece, values)` for each of the pass's results. A row's splits lie side by side. */
export function storeDeclarations(config: SweepConfig, quads: PieceQuads, isRedo: boolean): string {
  const declare = (result: Result): string => {
    const pieces = widthOf(config, result) / 4 / quads;
    const store = (dtype = config.dtype): string => storePiece(result, dtype, quads);
    const storeOut = [store(), config.results.outLow && storePiece('outLow', config.dtype, quads, 'packLow')];
    return wgsl`
      fn store_${result}(task: Task, row: Row, piece: u32, values: ${PIECE_TYPES[quads].values}) {
        if (!isStored(row, ${REDO_BITS[result]}u) || piece >= ${pieces}u) { return; }
        let index = (row.index * params.splits + task.split) * ${pieces}u + piece;
        ${result === 'out' ? ['if (params.splits > 1u) {', store('f32'), '} else {', storeOut, '}'] : store(config.results[result])}
      }`;
  };
  return wgsl`
    fn isStored(row: Row, bit: u32) -> bool {
      return row.exists${isRedo && ' && isMarked(row.index, bit)'};
    }
    ${config.pass === 'forward' && declareFinish(config)}
    ${config.pass === 'stats' && declareStoreStats(config)}
    ${ROLES[config.pass].sums.map(({ result }) => declare(result))}`;
}

/** The factor from the weighed row's sum to its `out`. `total` is the row's whole sum of weights. */
export function outFactor(total: string, leads: string): string {
  return `finish_out(task, weighedRow, units, reference, ${total}, ${leads})`;
}
