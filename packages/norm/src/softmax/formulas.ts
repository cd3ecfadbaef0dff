// The WGSL that softmax and cross-entropy share. `total` is (rowMax, rowSum), the summary of `exponentials`.
import type { Result } from '../rows/program.js';

/** The sum of exponentials is at least 1, unless it is NaN or the whole row is −∞. */
export const IS_UNDEFINED = 'isNan(total.y) || total.y < 0.5';

/** rowMax and log(rowSum), kept apart: their sum, the LSE, would lose the second's digits when logits are large. */
export const OFFSETS: Result = { type: 'vec2f', value: `vec2f(total.x, nanIf(${IS_UNDEFINED}, log(total.y)))` };

/** The log-probability of a finite `logit`. The `min` changes no value: it stops a compiler from forming the LSE. */
function finiteLogProbability(logit: string): string {
  return `min(${logit} - offsets.x, 0.0) - offsets.y`;
}

/** The log-probability of any `logit`, given `offsets`. */
export function logProbability(logit: string): string {
  return `select(${finiteLogProbability(logit)}, keepNan(offsets.y, ${logit}), isMinusInfinity(${logit}))`;
}

/** The same for the probability. It need not be NaN where `offsets.y` is. */
export function probability(logit: string): string {
  return `expUnlessMasked(${finiteLogProbability(logit)}, ${logit}, offsets.x)`;
}
