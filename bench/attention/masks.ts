// The twelve masks, beside PyTorch's kernels.
import { classifyTiles } from '@wgops/flashmask';
import type { Case } from '../harness/case.js';
import { lazy } from '../harness/lazy.js';
import { K, range, tokenCount } from '../harness/numbers.js';
import { familiesAt, maskOf } from './families.js';
import { factsOf, ourAttention, type Setting, theirAttention } from './sides.js';
import { type Layer, layerOf } from './workload.js';

/** Fewer heads keep the longer calls short, and still leave thirty tiles of rows for each multiprocessor of an H200. */
const SIZES: Readonly<Record<number, { batch: number; heads: number }>> = {
  [8 * K]: { batch: 4, heads: 16 },
  [32 * K]: { batch: 1, heads: 16 },
  [128 * K]: { batch: 1, heads: 4 },
};

/** Both directions on every family at one length, with D = 128 and 64. */
export function maskCases(quick: boolean, fullLength: number): Case[] {
  const { batch, heads } = SIZES[fullLength];
  const length = quick ? 256 : fullLength;
  return [128, 64].flatMap((headSize) =>
    Object.entries(familiesAt(length)).map(([name, family]): Case => {
      const mask = lazy(() => maskOf(family, batch));
      const setting: Setting = { layer: { ...layerOf(quick, heads, headSize), batch }, length, mask };
      const tiles = (): number => {
        const { masked, unmasked } = classifyTiles(mask()).counts;
        return ((masked + unmasked) * batch) / mask().batch;
      };
      // A dense mask takes as long whatever it hides, so one family stands for all where that is long.
      const isDense = fullLength === 8 * K || name === 'causalDocument';
      return {
        name: `attention/${tokenCount(fullLength)}/d${headSize}/${name}`,
        facts: () => ({ ...factsOf(setting), tiles: tiles() }),
        sides: {
          wgops: ourAttention(setting),
          flex: theirAttention('flex', setting, family.predicate),
          ...(fullLength === 8 * K &&
            headSize === 128 && { autotuned: theirAttention('autotuned', setting, family.predicate) }),
          ...(['full', 'causal'].includes(name) && { cudnn: theirAttention('cudnn', setting, family.predicate) }),
          ...(isDense && { dense: theirAttention('dense', setting, family.predicate) }),
        },
      };
    }),
  );
}

/** Causal documents at 8K, with Gemma 2's soft cap and with BLOOM's slopes. FlexAttention gets the same as a `score_mod`. */
export function scoreModCases(quick: boolean): Case[] {
  const { batch, heads } = SIZES[8 * K];
  const [length, layer] = [quick ? 256 : 8 * K, { ...layerOf(quick, heads), batch }];
  const family = familiesAt(length).causalDocument;
  const mask = lazy(() => maskOf(family, batch));
  const slopes = range(layer.queryHeads).map((head) => Math.fround(2 ** ((-8 * (head + 1)) / layer.queryHeads)));
  return Object.entries({ softcap: { softcap: 50 }, alibi: { slopes } }).map(([name, own]): Case => {
    const setting: Setting = { layer: { ...layer, ...own }, length, mask };
    const sides = { wgops: ourAttention(setting), flex: theirAttention('flex', setting, family.predicate) };
    return { name: `score-mods/${name}`, facts: () => factsOf(setting), sides };
  });
}

/** The rows at 8K with D = 128 again, on CUDA alone: in bf16, and with the `mma` variant. */
export function cudaCases(quick: boolean): Case[] {
  const { batch, heads } = SIZES[8 * K];
  const length = quick ? 256 : 8 * K;
  const changes: Record<string, Partial<Layer>> = { bf16: { dtype: 'bf16' }, mma: { variant: 'mma' } };
  return Object.entries(familiesAt(length)).flatMap(([name, family]) => {
    const mask = lazy(() => maskOf(family, batch));
    return Object.entries(changes).map(([change, own]): Case => {
      const setting: Setting = { layer: { ...layerOf(quick, heads), batch, ...own }, length, mask };
      const wgops = { ...ourAttention(setting), backend: 'cuda' } as const;
      return { name: `cuda-${change}/${name}`, facts: () => factsOf(setting), sides: { wgops } };
    });
  });
}
