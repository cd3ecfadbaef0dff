// The matrix units take f16. Operands and weights are scaled into its range by powers of two, and each row of a result
// is then checked. A row is marked for the exact kernel to redo if
//
//   - it is not finite. A hidden NaN or infinity makes it so, since the units multiply it by a weight of zero; or
//   - what underflowed may have cost it more than rounding does in a kernel with real operands of the dtype.
//
// Underflow moves a value by at most 2^-25, so with everything in the units that the sweep holds it in, the L1 norm of a
// row's error is at most
//
//   2^-25 · (the streamed rows that it sees · their greatest norm  +  the sum of its weights' magnitudes · their width).
//
// The first term is the weights' underflow. The second is the operand's, and only bf16 rows far below the largest have it.
// All of it can be bounded before the loop, while the operands load. That gives the least norm that the row's accumulators
// must end with, which waits in workgroup memory, since the loop has no register to spare.
import { type Code, wgsl } from '@wgops/core/kernel';
import { TILE } from '../../plan/layout.js';
import { RANGES_PER_HEAD, rangeSlot } from '../ranges.js';
import { MARK_ROW, REDO_BITS } from '../redo.js';
import { EMPTY_LSE } from '../stats.js';
import { type Operand, ownsQueries, ROLES, type Sum, type SweepConfig, widthOf } from '../sweep/roles.js';
import { type MatrixConfig, matrixTile } from './arena.js';

/** An f16 forward scales nothing by its data, and its weights have more range than f16 gives them unscaled. */
export function usesRanges({ pass, dtype }: Pick<SweepConfig, 'pass' | 'dtype'>): boolean {
  return dtype === 'bf16' || pass !== 'forward';
}

function range(...slot: Parameters<typeof rangeSlot>): string {
  return `rangeOf(task, ${rangeSlot(...slot)}u)`;
}

/** The greatest norm of an operand's rows, as the sweep holds them. */
function heldNorm(operand: Operand): string {
  return `(${range(operand, 'norm')} * abs(units.${operand}))`;
}

/**
 * Weights are raised to just under f16's 2^16, so that the smallest keep their precision. The forward's are at most
 * 2^(bias + slack): bf16 has a larger bias, for a result far below the values, and pays with more frequent rescaling.
 */
function weightConstants({ pass, dtype }: SweepConfig): string {
  const [bias, slack] = dtype === 'bf16' ? ['6.0', '9.9'] : ['3.0', '12.0'];
  return wgsl`
    const WEIGHT_BIAS = ${pass === 'forward' ? bias : '15.0'};
    const RESCALE_SLACK = ${slack};
    // No product of f16 rows passes 2^40. Times any unit between these two, a hidden score is finite and has no weight.
    const LOWEST = -0x1p80f;
    const LEAST_UNIT = 0x1p-70f;
    const GREATEST_UNIT = 0x1p46f;`;
}

const RANGE_FUNCTIONS = /* @__PURE__ */ wgsl`
  fn rangeOf(task: Task, slot: u32) -> f32 {
    return ranges[(task.batch * params.keyHeads + task.keyHead) * ${RANGES_PER_HEAD}u + slot];
  }
  fn powerAbove(value: f32) -> f32 {
    return bitcast<f32>(clamp((bitcast<u32>(value) >> 23u) + 1u, 27u, 253u) << 23u);
  }
  // The unit of dOut·v − delta for rows up to this size. Hölder's inequality bounds dOut·v, and |ds| is at most half of
  // that bound. It hardly ever passes an eighth, and a row where it does overflows and is redone.
  fn dsUnit(task: Task, dOutNorm: f32, delta: f32) -> f32 {
    return 0.5 * powerAbove(params.keepScale * dOutNorm * ${range('v')} * 0.125 + abs(delta));
  }`;

/** Declares the scaling that `unitsOf` needs, and what the check does. */
export function accuracyDeclarations(config: MatrixConfig): string {
  const { pass, dtype } = config;
  const unit = (tensor: Operand): string =>
    dtype === 'bf16' && (tensor !== 'dOut' || pass !== 'forward') ? `powerAbove(${range(tensor)}) * 0x1p-15f` : '1.0';
  // Queries each have a unit of their own for ds. A key sums over queries, so there they must share one.
  const sizes = pass === 'dq' ? 'owner.dOutNorm, owner.delta' : `${range('dOut', 'norm')}, ${range('dOut', 'dot')}`;
  return wgsl`
    ${[weightConstants(config), usesRanges(config) && RANGE_FUNCTIONS, !ownsQueries(config) && COUNT_QUERIES, MARK_ROW]}
    fn rangesOf(task: Task, owner: Owner) -> Ranges {
      return Ranges(${(['q', 'k', 'v', 'dOut'] as const).map(unit).join(', ')}, ${pass === 'forward' ? '1.0' : `dsUnit(task, ${sizes})`});
    }
    var<workgroup> leastSizes: array<array<f32, ${matrixTile(config).rows}>, ${ROLES[pass].sums.length}>;
    const UNDERFLOW = 0x1p-25f;
    const ROUNDING = ${dtype === 'bf16' ? '0x1p-8f' : '0x1p-10f'};
    fn isFinite(x: f32) -> bool {
      return bitcast<u32>(x) << 1u < 0xff000000u;
    }
    fn isNormal(x: f32) -> bool {
      return isFinite(x) & (bitcast<u32>(x) << 1u >= 0x01000000u);
    }`;
}

/** Conditions on the factors and on the scores, which the bound on the sums' error takes for granted. */
function premises(config: SweepConfig, { result, weights }: Sum): string[] {
  const { pass, dtype, valueSize } = config;
  const conditions = [
    'abs(units.score) < GREATEST_UNIT',
    `isNormal(units.${result})`,
    weights === 'ds' && 'isNormal(units.dot)',
    dtype === 'bf16' && `UNDERFLOW * (${heldNorm('q')} + ${heldNorm('k')}) * abs(units.score) < 0x1p-16f`,
    // The row's own cotangent must not have underflowed: its unit for ds would magnify that.
    dtype === 'bf16' &&
      pass === 'dq' &&
      `(owner.dOutNorm == 0.0 || owner.dOutNorm * units.dOut >= ${valueSize} * 0x1p-14f)`,
  ];
  return conditions.filter((condition) => condition !== false);
}

/** A key's queries: all but its record's two intervals, which may overlap. */
const COUNT_QUERIES = `
  fn queriesSeeing(record: vec4u) -> u32 {
    let starts = vec3u(record.xz, max(record.x, record.z));
    let lengths = max(vec3u(record.yw, min(record.y, record.w)), starts) - starts;
    return params.queryLength - (lengths.x + lengths.y - lengths.z);
  }`;

/** No fewer than the streamed rows that the weighed row sees. Only the first query head's mask is at hand. */
function countSeen(config: SweepConfig): string {
  if (ownsQueries(config)) return `min(line.share * ${TILE}u, line.span.y - line.span.x)`;
  const isOneMask = 'sliceOf(task.batch, task.head) == sliceOf(task.batch, task.endHead - 1u)';
  return `select(params.queryLength, queriesSeeing(owner.record), ${isOneMask}) * (task.endHead - task.head)`;
}

/** Sets `error` to the bound on one result's error, or to 0 where no kernel would do better. */
function boundError(config: SweepConfig, { result, streamed }: Sum): string {
  const { pass, dtype } = config;
  const width = `${widthOf(config, result)}.0`;
  const leastNorm = `bitcast<f32>(~bitcast<u32>(${range(streamed, 'leastNorm')})) * abs(units.${streamed})`;
  // No weight passes f16's range. In dq a softmax adds up to 1, and `dsUnit` leaves ds at most 2^20 times that.
  const mass = pass === 'dq' ? '0x1p20f' : 'seen * 0x1p16f';
  return wgsl`
    let norm = ${heldNorm(streamed)};
    error = UNDERFLOW * seen * norm;
    ${
      pass === 'dq' &&
      `// No kernel has ds more exactly than delta. A row with one key has nothing else.
      if (UNDERFLOW * seen <= 0x1p-13f * abs(owner.delta * units.delta) * exp2(WEIGHT_BIAS)) { error = 0.0; }`
    }
    ${dtype === 'bf16' && `if (norm > 0.0 && ${leastNorm} < ${width} * 0x1p-14f) { error += UNDERFLOW * ${mass} * ${width}; }`}
    ${
      config.results[result] === 'f16' &&
      `// A kernel with real f16 operands underflows too. It is enough that the likely error is below the result's last bit.
      if (sqrt(seen) * norm * abs(units.${result}) <= ${width}) { error = 0.0; }`
    }`;
}

/** Whether a gradient's row is zero for want of terms, whatever the ranges are. */
function isIdle({ pass }: SweepConfig): string {
  if (pass === 'forward') return 'false';
  if (pass === 'dq') return `owner.lse == ${EMPTY_LSE} || (owner.dOutNorm == 0.0 && owner.delta == 0.0)`;
  return `seen == 0.0 || (${range('dOut')} == 0.0 && ${range('dOut', 'dot')} == 0.0)`;
}

/** Before the loop: fills in `leastSizes` for the weighed row, in the one lane that `leads` it. */
export function boundErrors(config: MatrixConfig): string {
  const bound = (sum: Sum, at: number): string => wgsl`
    {
      var error = 0.0;
      ${usesRanges(config) && boundError(config, sum)}
      let isBounded = isFinite(error) && ${premises(config, sum).join(' && ')};
      let isZero = (${isIdle(config)}) && isFinite(units.${sum.result});
      leastSizes[${at}][laneRow] = select(select(0x1.fffffep127f, error / ROUNDING, isBounded), 0.0, isZero);
    }`;
  return wgsl`
    if (leads) {
      let seen = f32(${countSeen(config)});
      ${ROLES[config.pass].sums.map(bound)}
    }`;
}

/**
 * After the loop: marks the weighed row of each result, unless it is accurate. `sizeOf` gives the L1 norm of this lane's
 * share of its accumulators.
 */
export function markInaccurate({ pass }: MatrixConfig, sizeOf: (sum: Sum) => string): Code {
  const check = (sum: Sum, at: number): string => wgsl`
    {
      let size = rowSum(${sizeOf(sum)});
      let isRight = isFinite(size) && (size >= leastSizes[${at}][laneRow]${pass === 'forward' && ' || rowTotal == 0.0'});
      if (leads && !isRight && weighedRow.exists) { markRow(weighedRow.index, ${REDO_BITS[sum.result]}u); }
    }`;
  return ROLES[pass].sums.map(check);
}
