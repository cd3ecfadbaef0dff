// Attention at sizes that keep every SM busy, where a race would show. The conformance cases judge its values.
import assert from 'node:assert/strict';
import { type Context, type FloatDType, vjp } from '@wgops/core';
import { attentionVariant, flashmaskAttention, masks } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import type { Check } from './check.js';

const REPEATS = 200;
const DOCUMENTS = [1500, 77, 2000, 519];
const [QUERY_HEADS, KEY_HEADS, HEAD_SIZE] = [8, 4, 128];

async function assertRepeats(context: Context, variant: string, dtype: FloatDType): Promise<void> {
  const mask = masks.causalDocument(DOCUMENTS);
  const [q, k, v, dOut] = [QUERY_HEADS, KEY_HEADS, KEY_HEADS, QUERY_HEADS].map((heads, seed) =>
    context.tensor(normals(mask.keyLength * heads * HEAD_SIZE, seed), [1, mask.keyLength, heads, HEAD_SIZE], dtype),
  );
  const step = (): Promise<Buffer[]> =>
    context.scopeAsync(async () => {
      const { output, pullback } = vjp((q, k, v) => flashmaskAttention(q, k, v, { mask, variant }), [q, k, v]);
      const results = await Promise.all([output, ...pullback(dOut)].map((result) => result.readBits()));
      return results.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength));
    });
  const first = await step();
  for (let run = 1; run < REPEATS; run++) {
    const isSame = (await step()).every((bits, at) => bits.equals(first[at]));
    assert.ok(isSame, `run ${run} of ${variant} in ${dtype} differs from the first`);
  }
}

export const ATTENTION_CHECKS: readonly Check[] = (['f16', 'bf16'] as const).map((dtype) => ({
  name: `attention in ${dtype} and its gradients repeat ${REPEATS} times to the bit`,
  needsHardware: true,
  async run(context): Promise<string> {
    const best = attentionVariant(context, dtype);
    const variants = best === 'hopper' ? [best, 'mma'] : [best];
    for (const variant of variants) await assertRepeats(context, variant, dtype);
    return variants.join(' and ');
  },
}));
