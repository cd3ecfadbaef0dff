// The Gumbel-max trick: the token with the greatest `logit + temperature · noise` is a draw from the softmax. So a
// draw is an argmax, which needs no sum over the row.
import type { FloatDType } from '@wgops/core';
import { RANDOM_FUNCTIONS } from '@wgops/core/internal';
import { elementLoader, FLOAT_FUNCTIONS, type KernelCall, reads, wgsl } from '@wgops/core/kernel';
import { defineBestOfLine } from '../argmax/best-of-line.js';
import { floatKeyFunctions, keyFunction, maxKeyOf, PRECEDES } from '../sort/keys.js';
import { linesOf } from '../sort/lines.js';
import { findCutoffs } from './cutoff.js';
import { invalidRow, type SampleSignature } from './signature.js';

const NO_TOKEN = 0xffffffff;

/** −log(−log(1 − u)). An unlikely token wins only when u is tiny, so there u has all 64 bits, and a series is used. */
const GUMBEL = /* @__PURE__ */ wgsl`
  fn gumbel(bits: vec2u) -> f32 {
    let u = (f32(bits.x) + (f32(bits.y) + 0.5) * 0x1p-32) * 0x1p-32;
    let series = u * (1.0 + u * (0.5 + u * (1.0 / 3.0 + u * (0.25 + u * 0.2))));
    return -log(select(-log((f32(~bits.x) + 0.5) * 0x1p-32), series, u < 0.0625));
  }`;

/** A candidate is (status, token, logit, noise). Only a kept one has the last two, and a higher status always wins. */
const draw = /* @__PURE__ */ defineBestOfLine({
  name: 'sample',
  words: 4,
  rules: {
    uniforms: { temperature: 'f32' },
    fault: (row, token) => invalidRow(row, token >>> 0 === NO_TOKEN ? undefined : token),
    declarations: /* @__PURE__ */ wgsl`
      const DROPPED = 0u;
      const KEPT = 1u;
      const INVALID = 2u;
      fn beats(a: Candidate, b: Candidate) -> bool {
        if (a.x != b.x) { return a.x > b.x; }
        // Added to a large logit, the noise would be rounded away. Differences keep it.
        let gaps = bitcast<vec2f>(a.zw) - bitcast<vec2f>(b.zw);
        let margin = gaps.x + params.temperature * gaps.y;
        return margin > 0.0 || (margin == 0.0 && a.y < b.y);
      }
      fn resultOf(row: u32, best: Candidate) -> u32 {
        if (best.x != KEPT) { raiseFault(row, select(${NO_TOKEN}u, best.y, best.x == INVALID)); }
        return best.y;
      }`,
  },
  candidates: ({ dtype, filters }: { dtype: FloatDType; filters: boolean }) => ({
    bindings: { x: reads('u32'), cutoffs: filters && reads('vec2u') },
    uniforms: { key0: 'u32', key1: 'u32' },
    declarations: wgsl`
      ${[FLOAT_FUNCTIONS, RANDOM_FUNCTIONS, GUMBEL, PRECEDES]}
      ${[elementLoader('x', 'u32'), keyFunction(dtype), floatKeyFunctions(dtype)]}
      fn candidateAt(row: u32, token: u32, index: u32) -> Candidate {
        let key = keyAt(index);
        if (key > GREATEST_FINITE) { return Candidate(INVALID, token, 0u, 0u); }
        if (key < LEAST_FINITE${filters && ` || precedes(cutoffs[row], vec2u(key ^ ${maxKeyOf(dtype)}u, token))`}) {
          return Candidate(DROPPED, token, 0u, 0u);
        }
        var noise = 0.0;
        if (params.temperature > 0.0) { noise = gumbel(randomBits(vec2u(params.key0, params.key1), vec2u(row, token))); }
        return Candidate(KEPT, token, bitcast<u32>(valueOfKey(key)), bitcast<u32>(noise));
      }`,
  }),
});

export function sampleOnGpu(call: KernelCall<SampleSignature>): void {
  const { context, attributes } = call;
  const { logits } = call.inputs;
  const { out } = call.outputs;
  if (out.size === 0) return;
  const { key, temperature, topK, topP } = attributes;
  const lines = linesOf(logits.shape, logits.shape.length - 1);
  const filters = topK < lines.length || topP < 1;
  const bindings = { x: logits, cutoffs: filters ? findCutoffs(logits, lines, attributes) : undefined };
  const uniforms = { temperature, key0: key[0], key1: key[1] };
  draw(context, { dtype: logits.dtype as FloatDType, filters }, { lines, bindings, uniforms, out });
}
