// WebGPU's tensor cores take only f16. Operands, P and dS are scaled into its range by powers of two, and each row of a
// result is then checked. A row is marked for the exact kernel to redo if
//
//   - it is not finite. A hidden NaN or infinity makes it so, since an MMA multiplies it by a P of zero; or
//   - underflow may have cost it more than rounding does in a kernel with real operands of the dtype.
//
// Underflow moves an f16 value by at most 2^-25. So for `result = A · B`, where A is P or dS and both are as the kernel
// holds them, the L1 norm of a row's error is at most
//
//   2^-25 · (the rows of B that it sees · their greatest norm  +  the L1 norm of its row of A · the width of B).
//
// The first term is A's underflow. The second is B's, and only bf16 rows far below the largest have it. The prologue
// bounds both while the operands load. That gives the least norm that the row's accumulators must end with, which waits
// in shared memory, since the mainloop has no register to spare.
import { type Code, wgsl } from '@wgops/core/kernel';
import { TILE } from '../../plan/layout.js';
import { GEMMS, holdsQueries, type Operand, type OutputGemm, type PassConfig, widthOf } from '../common/passes.js';
import { EMPTY_LSE } from '../common/row-stats.js';
import { MAGNITUDES_PER_HEAD, magnitudeSlot } from '../magnitudes.js';
import { MARK_ROW, REDO_BITS } from '../redo.js';
import { type MatrixConfig, matrixTile } from './smem.js';

/** An f16 forward scales nothing by its data, and its P has more range than a kernel with unscaled f16 gives it. */
export function usesMagnitudes({ pass, dtype }: PassConfig): boolean {
  return dtype === 'bf16' || pass !== 'forward';
}

/**
 * ALiBi raises the logits block by block towards a row's own key, so nearly every block would rescale. The forward then
 * starts `rowMax` at that key's logit. If a block mask hides the key, that may be too high, which the row's sum shows.
 */
export function startsAtOwnKey({ pass, mods }: PassConfig): boolean {
  return pass === 'forward' && !!mods?.hasAlibi && !mods.hasPositions;
}

function magnitude(...slot: Parameters<typeof magnitudeSlot>): string {
  return `magnitudeOf(work, ${magnitudeSlot(...slot)}u)`;
}

/** The greatest norm of an operand's rows, after scaling. */
function scaledNorm(operand: Operand): string {
  return `(${magnitude(operand, 'norm')} * abs(scales.${operand}))`;
}

/**
 * P is raised to just under f16's 2^16, so that its smallest elements keep their precision. In the forward it is at most
 * 2^(bias + threshold): bf16 has a larger bias, for a result far below the values, and pays by rescaling more often.
 */
function softmaxConstants({ pass, dtype }: PassConfig): string {
  const [bias, threshold] = dtype === 'bf16' ? ['6.0', '9.9'] : ['3.0', '12.0'];
  return wgsl`
    const P_BIAS = ${pass === 'forward' ? bias : '15.0'};
    const RESCALE_THRESHOLD = ${threshold};
    // No product of f16 rows passes 2^40. Times any scale between these two, LOWEST is finite and gives a P of 0.
    const LOWEST = -0x1p80f;
    const MIN_SCALE = 0x1p-70f;
    const MAX_SCALE = 0x1p46f;`;
}

const MAGNITUDE_FUNCTIONS = /* @__PURE__ */ wgsl`
  fn magnitudeOf(work: WorkTile, slot: u32) -> f32 {
    return magnitudes[(work.batch * params.keyHeads + work.keyHead) * ${MAGNITUDES_PER_HEAD}u + slot];
  }
  fn powerAbove(value: f32) -> f32 {
    return bitcast<f32>(clamp((bitcast<u32>(value) >> 23u) + 1u, 27u, 253u) << 23u);
  }
  // The unit of dP - delta for rows up to this size. |dP| is at most the L1 norm of dO times the amax of V, and |dS| at
  // most half of that. It hardly ever passes an eighth, and a row where it does overflows and is redone.
  fn dsUnit(work: WorkTile, dOutNorm: f32, delta: f32) -> f32 {
    return 0.5 * powerAbove(params.keepScale * dOutNorm * ${magnitude('v')} * 0.125 + abs(delta));
  }`;

const COUNT_QUERIES = `
  // All but the record's two intervals, which may overlap.
  fn queriesSeeing(record: vec4u) -> u32 {
    let starts = vec3u(record.xz, max(record.x, record.z));
    let lengths = max(vec3u(record.yw, min(record.y, record.w)), starts) - starts;
    return params.queryLength - (lengths.x + lengths.y - lengths.z);
  }`;

/** Declares the constants and `unitsOf` that `scalesOf` needs, and what the check does. */
export function accuracyDeclarations(config: MatrixConfig): string {
  const { pass, dtype } = config;
  const unit = (tensor: Operand): string =>
    dtype === 'bf16' && (tensor !== 'dOut' || pass !== 'forward')
      ? `powerAbove(${magnitude(tensor)}) * 0x1p-15f`
      : '1.0';
  // Each query has a unit of its own for dS. dK sums over queries, so there they must share one.
  const sizes =
    pass === 'dq' ? 'rowInfo.dOutNorm, rowInfo.delta' : `${magnitude('dOut', 'norm')}, ${magnitude('dOut', 'delta')}`;
  return wgsl`
    ${[softmaxConstants(config), usesMagnitudes(config) && MAGNITUDE_FUNCTIONS, !holdsQueries(config) && COUNT_QUERIES, MARK_ROW]}
    fn unitsOf(work: WorkTile, rowInfo: RowInfo) -> Units {
      return Units(${(['q', 'k', 'v', 'dOut'] as const).map(unit).join(', ')}, ${pass === 'forward' ? '1.0' : `dsUnit(work, ${sizes})`});
    }
    var<workgroup> leastNorms: array<array<f32, ${matrixTile(config).blockM}>, ${GEMMS[pass].outputs.length}>;
    const UNDERFLOW = 0x1p-25f;
    const ROUNDING = ${dtype === 'bf16' ? '0x1p-8f' : '0x1p-10f'};
    fn isFinite(x: f32) -> bool {
      return bitcast<u32>(x) << 1u < 0xff000000u;
    }
    fn isNormal(x: f32) -> bool {
      return isFinite(x) & (bitcast<u32>(x) << 1u >= 0x01000000u);
    }`;
}

/** Conditions on the scales and the scores, which the bound takes for granted. */
function premises({ pass, dtype, valueSize, mods }: PassConfig, { result, left }: OutputGemm): string[] {
  const scale = mods ? 'abs(scales.logit * LOG2_E)' : 'abs(scales.score)';
  const conditions = [
    // A logit is scaled already, and must stay above LOWEST.
    `${scale} < ${mods ? '0x1p38f' : 'MAX_SCALE'}`,
    `isNormal(scales.${result})`,
    left === 'ds' && 'isNormal(scales.dp)',
    dtype === 'bf16' && `UNDERFLOW * (${scaledNorm('q')} + ${scaledNorm('k')}) * ${scale} < 0x1p-16f`,
    // The row's own dO must not have underflowed: its unit for dS would magnify that.
    dtype === 'bf16' &&
      pass === 'dq' &&
      `(rowInfo.dOutNorm == 0.0 || rowInfo.dOutNorm * scales.dOut >= ${valueSize} * 0x1p-14f)`,
  ];
  return conditions.filter((condition) => condition !== false);
}

/** An upper bound on the streamed rows that this lane's row sees. Only the first query head's mask is at hand. */
function countSeen(config: PassConfig): string {
  if (holdsQueries(config)) return `min(list.tilesPerSplit * ${TILE}u, list.visible.y - list.visible.x)`;
  const isOneMask = 'sliceOf(work.batch, work.head) == sliceOf(work.batch, work.endHead - 1u)';
  return `select(params.queryLength, queriesSeeing(rowInfo.record), ${isOneMask}) * (work.endHead - work.head)`;
}

/** Sets `error` to the bound on one result's error, or to 0 where no kernel would do better. */
function boundError(config: PassConfig, { result, streamed }: OutputGemm): string {
  const { pass, dtype } = config;
  const width = `${widthOf(config, result)}.0`;
  const leastNorm = `bitcast<f32>(~bitcast<u32>(${magnitude(streamed, 'leastNorm')})) * abs(scales.${streamed})`;
  // No element of A passes f16's range. In dq a row of P adds up to 1, and `dsUnit` leaves dS at most 2^20 times that.
  const normOfA = pass === 'dq' ? '0x1p20f' : 'seen * 0x1p16f';
  return wgsl`
    let norm = ${scaledNorm(streamed)};
    error = UNDERFLOW * seen * norm;
    ${
      pass === 'dq' &&
      `// No kernel has dS more exactly than delta, and a row with one key has nothing but that error.
      if (UNDERFLOW * seen <= 0x1p-13f * abs(rowInfo.delta * scales.delta) * exp2(P_BIAS)) { error = 0.0; }`
    }
    ${dtype === 'bf16' && `if (norm > 0.0 && ${leastNorm} < ${width} * 0x1p-14f) { error += UNDERFLOW * ${normOfA} * ${width}; }`}
    ${
      config.results[result] === 'f16' &&
      `// A kernel with real f16 operands underflows too. It is enough that the likely error is below the result's last bit.
      if (sqrt(seen) * norm * abs(scales.${result}) <= ${width}) { error = 0.0; }`
    }`;
}

/** Whether a gradient's row is zero because it has no terms, whatever the magnitudes are. */
function hasNoTerms({ pass }: PassConfig): string {
  if (pass === 'forward') return 'false';
  if (pass === 'dq') return `rowInfo.lse == ${EMPTY_LSE} || (rowInfo.dOutNorm == 0.0 && rowInfo.delta == 0.0)`;
  return `seen == 0.0 || (${magnitude('dOut')} == 0.0 && ${magnitude('dOut', 'delta')} == 0.0)`;
}

/** For the prologue: each row's leading lane fills in its `leastNorms`. */
export function boundErrors(config: MatrixConfig): string {
  const bound = (gemm: OutputGemm, at: number): string => wgsl`
    {
      var error = 0.0;
      ${usesMagnitudes(config) && boundError(config, gemm)}
      let isBounded = isFinite(error) && ${premises(config, gemm).join(' && ')};
      let isZero = (${hasNoTerms(config)}) && isFinite(scales.${gemm.result});
      leastNorms[${at}][rowIndex] = select(select(0x1.fffffep127f, error / ROUNDING, isBounded), 0.0, isZero);
    }`;
  return wgsl`
    if (isLeader) {
      let seen = f32(${countSeen(config)});
      ${GEMMS[config.pass].outputs.map(bound)}
    }`;
}

/** For the epilogue: marks this lane's row of each result, unless it is accurate. `normOf` is its share of the L1 norm. */
export function markInaccurate(config: MatrixConfig, normOf: (gemm: OutputGemm) => string): Code {
  const { pass } = config;
  const reachedMax = startsAtOwnKey(config) && ' && (rowMax == LOWEST || wholeSum >= exp2(P_BIAS - 1.0))';
  const check = (gemm: OutputGemm, at: number): string => wgsl`
    {
      let norm = sumOverRow(${normOf(gemm)});
      let isRight = isFinite(norm) && (norm >= leastNorms[${at}][rowIndex]${pass === 'forward' && ' || wholeSum == 0.0'})${reachedMax};
      if (isLeader && !isRight && softmaxRow.exists) { markRow(softmaxRow.index, ${REDO_BITS[gemm.result]}u); }
    }`;
  return GEMMS[pass].outputs.map(check);
}
