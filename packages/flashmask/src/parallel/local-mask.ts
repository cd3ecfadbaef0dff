// One rank's mask on its device: its part of the plan's mask, of the window and of the block mask.
import { type Context, reshape, type Tensor } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import { cachedTensor } from '@wgops/core/kernel';
import type { Plan } from '@wgops/cp-balance';
import { checkPlanes } from '../attention/hiding.js';
import type { AttentionOptions } from '../attention/options.js';
import type { Dimensions } from '../attention/signatures.js';
import { checkBlockMask } from '../plan/build.js';
import { planLayout, TILE } from '../plan/layout.js';
import { type BlockMask, PreparedMask, prepareMask } from '../plan/prepare.js';
import type { Keys } from './routes.js';
import { gatherTable, sumRows } from './sum-rows.js';

/** Checks a block mask of the whole sequence. */
export function checkBlocks(
  name: string,
  context: Context,
  blocks: BlockMask,
  plan: Plan,
  dimensions: Dimensions,
): void {
  checkBlockMask(name, context, blocks, [plan.length, plan.length]);
  checkPlanes(name, 'blockMask', blocks.shape, dimensions);
  if (plan.chunkSize % TILE === 0) return;
  throw argumentError(
    'INVALID_ARGUMENT',
    name,
    'with blockMask, plan.chunkSize',
    `a multiple of ${TILE}`,
    plan.chunkSize,
  );
}

function localBlocks(name: string, blocks: BlockMask, { positions, keyPositions }: Keys): BlockMask {
  const pick = (x: Tensor, tokens: Int32Array): Tensor => {
    const tiles = tokens.filter((_, at) => at % TILE === 0).map((token) => token / TILE);
    return sumRows(name, x, x, gatherTable(tiles), x.dtype);
  };
  const [batch, heads, tiles] = blocks.shape;
  const rows = pick(reshape(blocks, [batch * heads, tiles, tiles]), positions);
  const both = pick(reshape(rows, [batch * heads * rows.shape[1], tiles, 1]), keyPositions);
  return reshape(both, [batch, heads, rows.shape[1], both.shape[1]]) as BlockMask;
}

/** A new handle on the mask of some keys, with global positions. Without a block mask, the context caches it. */
export function localMask(
  name: string,
  context: Context,
  keys: Keys,
  { windowSize, blockMask }: Pick<AttentionOptions, 'windowSize' | 'blockMask'>,
): PreparedMask {
  const { mask } = keys;
  const prepare = (): PreparedMask => {
    const [queryPositions, keyPositions] = [keys.positions, keys.keyPositions].map((tokens) =>
      context.tensor(tokens, [tokens.length], 'i32'),
    );
    return prepareMask(mask, {
      queryPositions,
      keyPositions,
      windowSize,
      blockMask: blockMask && localBlocks(name, blockMask, keys),
    });
  };
  if (blockMask) return prepare();
  const key = `flashmask ${keys.name}, in ${windowSize}`;
  const layout = planLayout({
    lengths: { query: mask.queryLength, key: mask.keyLength },
    records: mask.shape,
    blocks: undefined,
    hasPositions: { query: true, key: true },
  });
  return new PreparedMask({ tensor: cachedTensor(context, key, () => prepare().plan.tensor), layout }, mask.causal);
}
