// Builds two levels of the tree of pieces from the one below them. A piece that spans segments gets whatever the
// scratch memory adds up to, and no segment reads it.
import { defineShader, writes } from '../../shader.js';
import { unroll, wgsl } from '../../wgsl.js';
import { FAN_SHIFT } from './plan.js';
import { type Arithmetic, valueFunctions } from './values.js';

const FAN = 2 ** FAN_SHIFT;
/** A workgroup makes this many neighbouring values of the upper level, each with a thread for every piece under it. */
export const VALUES_PER_GROUP = 16;
const THREADS = FAN * VALUES_PER_GROUP;

/** An expression that combines `count` values as a tree. */
function tree(value: (at: number) => string, first = 0, count = FAN): string {
  if (count === 1) return value(first);
  return `combineValues(${tree(value, first, count / 2)}, ${tree(value, first + count / 2, count / 2)})`;
}

export const levelsShader = /* @__PURE__ */ defineShader(
  'combinePieces',
  (config: Arithmetic & { vector: number }) => ({
    bindings: { pieceTotals: writes('Value') },
    // The values in a piece; and the first piece of the level below, and the number that it has.
    uniforms: { pieceValues: 'u32', levelStart: 'u32', levelPieces: 'u32' },
    threads: THREADS,
    declarations: [valueFunctions(config, config.vector), `var<workgroup> lowerTotals: array<Value, ${THREADS}>;`],
    main: wgsl`
    let at = group * ${VALUES_PER_GROUP}u + thread % ${VALUES_PER_GROUP}u;
    let upper = at / params.pieceValues;
    let lower = upper * ${FAN}u + thread / ${VALUES_PER_GROUP}u;
    let below = params.levelStart * params.pieceValues + at % params.pieceValues;
    let lowerPieces = params.levelPieces / ${FAN}u;
    if (lower < lowerPieces) {
      ${unroll(FAN, (at) => `let piece${at} = pieceTotals[below + (lower * ${FAN}u + ${at}u) * params.pieceValues];`)}
      let total = ${tree((at) => `piece${at}`)};
      pieceTotals[below + (params.levelPieces + lower) * params.pieceValues] = total;
      lowerTotals[thread] = total;
    }
    workgroupBarrier();
    if (thread < ${VALUES_PER_GROUP}u && upper < lowerPieces / ${FAN}u) {
      ${unroll(FAN, (at) => `let piece${at} = lowerTotals[thread + ${at * VALUES_PER_GROUP}u];`)}
      pieceTotals[below + (params.levelPieces + lowerPieces + upper) * params.pieceValues] = ${tree((at) => `piece${at}`)};
    }`,
  }),
);
