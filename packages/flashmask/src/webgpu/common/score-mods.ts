// The stage between S and the softmax that turns scores into logits: the scale, then the soft cap, ALiBi and the bias.
// A kernel without any of the three has no such stage, and folds the scale into its exponents.
import type { FloatDType } from '@wgops/core';
import { elementLoader, wgsl } from '@wgops/core/kernel';
import { LEAST_BIAS } from '../../attention/signatures.js';
import { otherSide, type Side } from '../../plan/layout.js';

export interface ScoreMods {
  readonly hasSoftcap: boolean;
  readonly hasAlibi: boolean;
  /** Whether ALiBi must look its positions up in the plan. */
  readonly hasPositions: boolean;
  readonly bias?: FloatDType;
}

/**
 * Up to `TANH_NEAR`, tanh(x) is x (1 + c₀ x² + c₁ x⁴ + …) to a part in 2^23. A GPU's own tanh is good to 2^-11, and one from
 * exponentials loses x's low bits near zero. The cap would multiply either error.
 */
export const TANH_TERMS: readonly number[] = [-0.333323411, 0.133081729, -0.0519477932, 0.0151952035];
export const TANH_NEAR = 0.625;

function declareTanh(): string {
  const series = [1, ...TANH_TERMS]
    .map((term) => `vec4f(${term})`)
    .reduceRight((sum, term) => `fma(${sum}, square, ${term})`);
  return wgsl`
    fn tanhOf(x: vec4f) -> vec4f {
      let square = x * x;
      var result = x * ${series};
      let isFar = abs(x) > vec4f(${TANH_NEAR});
      if (any(isFar)) {
        let power = exp2(clamp(x, vec4f(-16.0), vec4f(16.0)) * ${2 * Math.LOG2E});
        result = select(result, fma(1.0 / (power + 1.0), vec4f(-2.0), vec4f(1.0)), isFar);
      }
      return result;
    }`;
}

function declareScoreRow({ hasAlibi, hasPositions, bias }: ScoreMods, side: Side): string {
  const position = hasPositions ? `positionsOf(params.${side}Positions, vec4u(token)).x` : 'token';
  return wgsl`
    struct ScoreRow {
      slope: f32,
      // Where it stands among the streamed rows.
      position: i32,
      biasStart: u32,
    }
    fn scoreRowOf(batch: u32, head: u32, token: u32) -> ScoreRow {
      var row = ScoreRow();
      ${
        hasAlibi &&
        `let keys = select(params.keyLength, planWord(params.lengths + batch), params.lengths > 0u);
        let shift = select(keys - params.queryLength, 0u, params.queryPositions > 0u);
        row.slope = bitcast<f32>(planWord(params.slopes + batch * params.slopeStride + head));
        row.position = bitcast<i32>(${position} ${side === 'query' ? '+' : '-'} shift);`
      }
      ${bias && `row.biasStart = batch * params.biasItemStride + head * params.biasHeadStride + token${side === 'query' ? ' * params.biasRowStride' : ''};`}
      return row;
    }`;
}

/**
 * Declares `scoreRowOf(batch, head, token)` for a resident row, and `logitsOf(scores, scale, row, first)` for its scores with
 * the four streamed rows from `first` on. Every product has its sum in an `fma`, so that all passes round a logit alike.
 */
export function scoreModDeclarations(mods: ScoreMods, side: Side): string {
  const { hasSoftcap, hasAlibi, hasPositions, bias } = mods;
  const streamed = otherSide(side);
  const distances = hasPositions
    ? `vec4f(bitcast<vec4i>(positionsOf(params.${streamed}Positions, tokens)) - row.position)`
    : 'f32(i32(first) - row.position) + vec4f(0.0, 1.0, 2.0, 3.0)';
  const loadBias = wgsl`
    let at = row.biasStart + min(tokens, vec4u(params.${streamed}Length - 1u))${side === 'key' && ' * params.biasRowStride'};
    terms = vec4f(load_bias(at.x), load_bias(at.y), load_bias(at.z), load_bias(at.w));
    logits.hidden = bitcast<vec4u>(terms) == vec4u(0xff800000u);
    terms = select(terms, vec4f(${LEAST_BIAS}f), logits.hidden | (terms < vec4f(${LEAST_BIAS}f)));`;
  const cap = wgsl`
    let capped = tanhOf(scores * scale * params.perSoftcap);
    logits.capSlopes = fma(capped, -capped, vec4f(1.0));`;
  return wgsl`
    ${[hasSoftcap && declareTanh(), bias && elementLoader('bias', bias), declareScoreRow(mods, side)]}
    struct Logits {
      values: vec4f,
      // The soft cap's derivative.
      capSlopes: vec4f,
      // Where the bias is minus infinity.
      hidden: vec4<bool>,
    }
    fn logitsOf(scores: vec4f, scale: f32, row: ScoreRow, first: u32) -> Logits {
      let tokens = first + vec4u(0u, 1u, 2u, 3u);
      var logits = Logits();
      var terms = vec4f();
      ${bias && loadBias}
      ${hasAlibi && `terms = fma(abs(${distances}), vec4f(-row.slope), terms);`}
      ${hasSoftcap && cap}
      logits.values = fma(${hasSoftcap ? 'capped, vec4f(params.softcap)' : 'scores, vec4f(scale)'}, terms);
      return logits;
    }`;
}
