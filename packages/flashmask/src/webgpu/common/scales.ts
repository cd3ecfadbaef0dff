import { wgsl } from '@wgops/core/kernel';
import { hasOnlineSoftmax, type PassConfig } from './passes.js';

/**
 * Declares `scalesOf(work, rowInfo)`: the factors between the values that a kernel holds and the true ones. They combine
 * the softmax's scale, log2(e), dropout's scale, and the powers of two that keep a tensor core's operands within f16.
 *
 * The variant declares `P_BIAS`, so that it holds P times 2^P_BIAS; `MIN_SCALE`, for scores; and `unitsOf`, which gives
 * the true value of a 1 in each operand, and in `dP − delta`.
 */
export function scaleDeclarations(config: PassConfig): string {
  // The online softmax takes the maximum of unscaled scores, so their factor must be positive: the sign goes into Q.
  const isOnline = hasOnlineSoftmax(config) && !config.mods;
  return wgsl`
    const LOG2_E = ${Math.LOG2E};
    struct Units {
      q: f32,
      k: f32,
      v: f32,
      dOut: f32,
      ds: f32,
    }
    struct Scales {
      // What each operand is multiplied by as it is loaded.
      q: f32,
      k: f32,
      v: f32,
      dOut: f32,
      // From S to a base-2 exponent; and from dP and from delta to the unit of dS.
      score: f32,
      dp: f32,
      delta: f32,
      // From each accumulator to its result.
      out: f32,
      dq: f32,
      dk: f32,
      dv: f32,
      ${config.mods && ['// From S to a scaled score. The logits then take the place of S.', 'logit: f32,']}
    }
    fn scalesOf(work: WorkTile, rowInfo: RowInfo) -> Scales {
      let unit = unitsOf(work, rowInfo);
      let score = ${config.mods ? 'LOG2_E' : 'params.scale * LOG2_E * (unit.q * unit.k)'};
      let ds = params.scale * unit.ds * exp2(-P_BIAS);
      return Scales(
        ${isOnline ? 'sign(params.scale)' : '1.0'} / unit.q, 1.0 / unit.k, 1.0 / unit.v, 1.0 / unit.dOut,
        ${isOnline ? 'max(abs(score), MIN_SCALE)' : 'score'},
        params.keepScale * (unit.dOut * unit.v) / unit.ds,
        1.0 / unit.ds,
        params.keepScale * unit.v, ds * unit.k, ds * unit.q, params.keepScale * unit.dOut * exp2(-P_BIAS),
        ${config.mods && 'params.scale * (unit.q * unit.k),'}
      );
    }`;
}
