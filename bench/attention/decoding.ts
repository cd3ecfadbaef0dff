// A few queries against many keys, which is bound by reading K and V.
import { masks } from '@wgops/flashmask';
import type { Case } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K, tokenCount } from '../harness/numbers.js';
import type { Predicate } from './families.js';
import { factsOf, ourAttention, type Setting, theirAttention } from './sides.js';
import { layerOf } from './workload.js';

const GROUP = 4;

function caseOf(quick: boolean, dtype: 'f16' | 'bf16', keys: number, queryLength: number): Case {
  const layer = layerOf(quick, 8);
  const length = quick ? K : keys;
  const setting: Setting = {
    layer: { ...layer, queryHeads: GROUP * layer.keyHeads, dtype },
    length,
    mask: lazy(() => masks.causal(length, { queryLength })),
    isDecoding: true,
  };
  const causal: Predicate = ['causal_from', length - queryLength];
  const predicate: Predicate = queryLength === 1 ? ['full'] : causal;
  return {
    name: `decoding/${dtype}/${tokenCount(keys)}/${queryLength}`,
    facts: () => factsOf(setting),
    sides: {
      wgops: ourAttention(setting),
      // With no block mask at all, FlexAttention took thirty times as long as cuDNN. So it gets one that hides nothing.
      flex: theirAttention('flex', setting, causal),
      flash: theirAttention('flash', setting, predicate),
      // PyTorch gives cuDNN no causal mask that ends at the last key.
      ...(queryLength === 1 && { cudnn: theirAttention('cudnn', setting, predicate) }),
    },
  };
}

export function decodingCases(quick: boolean): Case[] {
  return (['f16', 'bf16'] as const).flatMap((dtype) =>
    [32 * K, 128 * K].flatMap((keys) => [1, 4].map((queries) => caseOf(quick, dtype, keys, queries))),
  );
}
