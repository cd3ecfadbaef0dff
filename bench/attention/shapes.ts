// Other layers than that of the twelve masks.
import { masks } from '@wgops/flashmask';
import type { Case } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K } from '../harness/numbers.js';
import { familiesAt, maskOf } from './families.js';
import { factsOf, ourAttention, type Setting, theirAttention } from './sides.js';
import { type Layer, layerOf } from './workload.js';

/** The full mask at batch 1, with one thing changed at a time. */
export function shapeCases(quick: boolean): Case[] {
  const base = layerOf(quick, 16);
  const length = quick ? 256 : 8 * K;
  const mask = lazy(() => masks.full(length));
  const changes: Record<string, Partial<Layer>> = {
    base: {},
    'portable-f32': { variant: 'portable', dtype: 'f32' },
    'portable-f16': { variant: 'portable' },
    'plain-device': { dtype: 'f32' },
    bf16: { dtype: 'bf16' },
    d256: { headSize: 2 * base.headSize },
    dropout: { dropout: 0.1, seed: 1 },
    // A row's maximum then keeps outgrowing the one that its sums are scaled by.
    'large-scores': { spread: 8 },
  };
  return Object.entries(changes).map(([name, change]) => {
    const setting: Setting = { layer: { ...base, ...change }, length, mask };
    const wgops = ourAttention(setting, name === 'plain-device' ? 'plain' : 'best');
    return { name: `shapes/${name}`, facts: () => factsOf(setting), sides: { wgops } };
  });
}

/** Query heads that share key heads. With one key head at batch 1, the keys' gradients have the least parallelism. */
export function groupedCases(quick: boolean): Case[] {
  const length = quick ? 256 : 8 * K;
  const families = familiesAt(length);
  const rows = [
    { name: 'causal', batch: 4, keyHeads: 4 },
    { name: 'causalDocument', batch: 4, keyHeads: 4 },
    { name: 'causal', batch: 1, keyHeads: 1 },
  ] as const;
  return rows.map(({ name, batch, keyHeads }) => {
    const layer = { ...layerOf(quick, 16), batch, keyHeads: quick ? 1 : keyHeads };
    const setting: Setting = { layer, length, mask: lazy(() => maskOf(families[name], batch)) };
    const { predicate } = families[name];
    return {
      name: `grouped/16on${keyHeads}/${name}`,
      facts: () => factsOf(setting),
      sides: {
        wgops: ourAttention(setting),
        flex: theirAttention('flex', setting, predicate),
        ...(name === 'causal' && { cudnn: theirAttention('cudnn', setting, predicate) }),
      },
    };
  });
}
