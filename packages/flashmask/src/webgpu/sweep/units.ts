import { wgsl } from '@wgops/core/kernel';
import { type SweepConfig, takesSoftmax } from './roles.js';

/**
 * Declares `Units` and `unitsOf(task, owner)`: the factors between what a sweep holds and the true values. They fold in
 * the softmax's scale, log2(e), dropout's scale, and the powers of two that keep matrix operands within f16.
 *
 * The variant declares `WEIGHT_BIAS`, by which exponents of weights are raised; `LEAST_UNIT`, for scores; and
 * `rangesOf(task, owner)`, which gives the unit that each operand is held in and `ds`, the unit of `dOut·v − delta`.
 */
export function unitDeclarations(config: SweepConfig): string {
  // The online softmax compares raw products, so their factor must be positive: the sign goes into q.
  const isOnline = takesSoftmax(config);
  return wgsl`
    const LOG2_E = ${Math.LOG2E};
    struct Ranges {
      q: f32,
      k: f32,
      v: f32,
      dOut: f32,
      ds: f32,
    }
    struct Units {
      // What each operand is multiplied by on its way in.
      q: f32,
      k: f32,
      v: f32,
      dOut: f32,
      // From q·k to a base-2 exponent; and from dOut·v and from delta to the unit of ds.
      score: f32,
      dot: f32,
      delta: f32,
      // From each sum to its result.
      out: f32,
      dq: f32,
      dk: f32,
      dv: f32,
    }
    fn unitsOf(task: Task, owner: Owner) -> Units {
      let held = rangesOf(task, owner);
      let score = params.scale * LOG2_E * (held.q * held.k);
      let ds = params.scale * held.ds * exp2(-WEIGHT_BIAS);
      return Units(
        ${isOnline ? 'sign(params.scale)' : '1.0'} / held.q, 1.0 / held.k, 1.0 / held.v, 1.0 / held.dOut,
        ${isOnline ? 'max(abs(score), LEAST_UNIT)' : 'score'},
        params.keepScale * (held.dOut * held.v) / held.ds,
        1.0 / held.ds,
        params.keepScale * held.v, ds * held.k, ds * held.q, params.keepScale * held.dOut * exp2(-WEIGHT_BIAS),
      );
    }`;
}
