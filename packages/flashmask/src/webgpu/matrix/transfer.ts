// Moves the owned rows from memory into fragments, and their sums back. On a short line this is a third of the time.
import { unroll } from '@wgops/core/internal';
import { type Code, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { type Operand, ownsQueries, type Result, ROLES, widthOf } from '../sweep/roles.js';
import { outFactor } from '../sweep/store.js';
import { markInaccurate } from './accuracy.js';
import type { MatrixConfig } from './arena.js';
import { productWork, sumWork } from './jobs.js';
import { type Piece, type Round, roundsOf } from './rounds.js';

/** Declares a subgroup's fragments of the owned rows and of their sums, which stay in registers for the whole sweep. */
export function declareFragments(config: MatrixConfig): Code {
  const { leftType, resultType } = matrixSyntax(config.fragment);
  return [productWork(config), sumWork(config)].map(({ name, panels, shifts }) =>
    shifts.map(([{ panel }], shift) => {
      const type = `array<${name === 'owned' ? leftType : resultType}, ${panels[panel].width / config.fragment}>`;
      return unroll(config.bands, (band) => `var ${name}${shift}_${band} = ${type}();`);
    }),
  );
}

/** All the loads start at once, and `meanwhile` may add its own. The condition is always true, and pins them in place. */
export function loadOwned(config: MatrixConfig, meanwhile: Code): string {
  const matrix = matrixSyntax(config.fragment);
  const { slots, inTurn } = roundsOf(config, productWork(config), 8);
  const fetch = ({ tensor, row, column, slot }: Piece<Operand>): string =>
    `fetched[${slot}] = ${tensor}[rowOf(task, ${row}).index * ${widthOf(config, tensor) / 8}u + ${column}];`;
  // Only the forward's queries have a factor in f16, which is the scale's sign.
  const isScaled = config.dtype !== 'f16' || config.pass === 'forward';
  const stage = ({ tensor, index, slot }: Piece<Operand>): string =>
    `arena[${index}] = ${isScaled ? `toOperands(fetched[${slot}], units.${tensor})` : `fetched[${slot}]`};`;
  const round = ({ pieces, fragments }: Round<Operand>): string => wgsl`
    ${pieces(stage)}
    workgroupBarrier();
    ${fragments((fragment, place) => `${fragment} = ${matrix.left(place)};`)}
    workgroupBarrier();`;
  return wgsl`
    var fetched: array<vec4u, ${slots}>;
    if (params.splits > 0u) {
      ${inTurn(({ pieces }) => pieces(fetch))}
    }
    ${meanwhile}
    ${inTurn(round)}`;
}

/**
 * A driver's bounds check puts each store in a branch, and its compiler moves whatever the store needs in there too.
 * So a round reads all its pieces before the barrier, or each would wait for the one before.
 */
export function storeSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const { slots, inTurn } = roundsOf(config, sumWork(config), 4);
  const isForward = config.pass === 'forward';
  const read = ({ tensor, row, index, slot }: Piece<Result>): string => {
    const quads = [0, 1].map((quad) => `bitcast<vec4f>(arena[${index} + ${quad}u])`).join(', ');
    return `results[${slot}] = mat2x4f(${quads}) * ${ownsQueries(config) ? `factors[${row}]` : `units.${tensor}`};`;
  };
  const store = ({ tensor, row, column, slot }: Piece<Result>): string =>
    `store_${tensor}(task, rowOf(task, ${row}), ${column}, results[${slot}]);`;
  const round = ({ pieces, fragments, ownRow }: Round<Result>): string => wgsl`
    ${fragments((fragment, place) => matrix.store(place, fragment))}
    workgroupBarrier();
    ${pieces(read)}
    ${ownRow((result, index) => `${result}Size += abs(bitcast<vec4f>(arena[${index}]));`)}
    workgroupBarrier();
    ${pieces(store)}`;
  return wgsl`
    ${isForward && ['let rowTotal = rowSum(total);', `if (leads) { factors[laneRow] = ${outFactor('rowTotal', 'true')}; }`]}
    var results: array<mat2x4f, ${slots}>;
    ${ROLES[config.pass].sums.map(({ result }) => `var ${result}Size = vec4f();`)}
    workgroupBarrier();
    ${inTurn(round)}
    ${markInaccurate(config, ({ result }) => `dot(${result}Size, vec4f(1.0))`)}`;
}
