// Attention at sizes that keep every SM busy, where a race would show. The conformance cases judge its values.
import assert from 'node:assert/strict';
import { type Context, type FloatDType, type Tensor, vjp } from '@wgops/core';
import { attentionVariant, flashmaskAttention, type Mask, masks } from '@wgops/flashmask';
import { integers, normals, relativeError } from '@wgops/testing';
import { TOLERANCE } from '../../packages/flashmask/conformance/reference.js';
import type { Check } from './check.js';

const REPEATS = 200;
const DOCUMENTS = [1500, 77, 2000, 519];
const LENGTH = 4096;

type Step = (mask: Mask, variant: string) => Tensor[];

/** Gives `out` and the three gradients, of inputs that stay the same. */
function stepOf(context: Context, dtype: FloatDType, queryHeads: number, keyHeads: number, size: number): Step {
  const [q, k, v, dOut] = [queryHeads, keyHeads, keyHeads, queryHeads].map((heads, seed) =>
    context.tensor(normals(LENGTH * heads * size, seed), [1, LENGTH, heads, size], dtype),
  );
  return (mask, variant) => {
    const { output, pullback } = vjp((q, k, v) => flashmaskAttention(q, k, v, { mask, variant }), [q, k, v]);
    return [output, ...pullback(dOut)];
  };
}

async function assertRepeats(context: Context, step: Step, variant: string): Promise<void> {
  const mask = masks.causalDocument(DOCUMENTS);
  const bits = (): Promise<Buffer[]> =>
    context.scopeAsync(async () => {
      const results = await Promise.all(step(mask, variant).map((result) => result.readBits()));
      return results.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength));
    });
  const first = await bits();
  for (let run = 1; run < REPEATS; run++) {
    const isSame = (await bits()).every((result, at) => result.equals(first[at]));
    assert.ok(isSame, `run ${run} of ${variant} differs from the first`);
  }
}

const REPEATING = (['f16', 'bf16'] as const).map(
  (dtype): Check => ({
    name: `attention in ${dtype} and its gradients repeat ${REPEATS} times to the bit`,
    needsHardware: true,
    async run(context): Promise<string> {
      const best = attentionVariant(context, dtype);
      await assertRepeats(context, stepOf(context, dtype, 8, 8, 128), best);
      if (best !== 'hopper') return best;
      // With so few grouped heads, `hopper` has a kernel of its own for dq.
      const grouped = stepOf(context, dtype, 4, 2, 128);
      for (const variant of [best, 'mma']) await assertRepeats(context, grouped, variant);
      return 'hopper and mma';
    },
  }),
);

const AGREEING: Check = {
  name: 'attention on enough grouped heads for the fused backward agrees with the portable variant',
  needsHardware: true,
  async run(context): Promise<void> {
    const step = stepOf(context, 'f16', 104, 52, 32);
    const evictions = integers(LENGTH, 0, 0, LENGTH).map((row, key) => Math.max(row, key + 1));
    const window = masks.globalWindow(LENGTH, { global: 16, left: 200, right: 200 });
    for (const mask of [masks.document(DOCUMENTS), masks.eviction(evictions), window]) {
      const [fast, exact] = [attentionVariant(context, 'f16'), 'portable'].map((variant) => step(mask, variant));
      for (const [at, result] of fast.entries()) {
        const error = relativeError(await result.read(), await exact[at].read());
        assert.ok(error < TOLERANCE.f16, `result ${at} has a relative error of ${error}`);
      }
    }
  },
};

export const ATTENTION_CHECKS: readonly Check[] = [...REPEATING, AGREEING];
