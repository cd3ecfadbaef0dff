// The tile scheduler: which rows a workgroup computes. `launch/grid.ts` is its host side.
import { wgsl } from '@wgops/core/kernel';
import { type Side, TILE } from '../../plan/layout.js';
import { GEMMS, type PassConfig, type TileShape } from './passes.js';

/** The uniforms of every mainloop. Offsets into the plan are in words, and are those of the resident side. */
export const UNIFORMS = {
  queryLength: 'u32',
  keyLength: 'u32',
  queryHeads: 'u32',
  keyHeads: 'u32',
  /** Each has a workgroup of its own, except in a redo. */
  workTiles: 'u32',
  /** Query heads that one workgroup handles (packed GQA), and the reciprocal of that. */
  packedHeads: 'u32',
  perPackedHeads: 'f32',
  /** Such packs of heads in the whole batch, and the work tiles of one pack that start together. */
  packs: 'u32',
  swizzle: 'u32',
  /** Workgroups that divide the rows of one tile of the plan. */
  blocksPerTile: 'u32',
  /** Workgroups that hold the same rows, and divide their keys (split-KV) or, for keys, their query heads. */
  splits: 'u32',
  /** From a batch item's slices of the plan to the next one's, and query heads in a slice. */
  sliceStride: 'u32',
  sliceHeads: 'u32',
  bounds: 'u32',
  lists: 'u32',
  slots: 'u32',
  order: 'u32',
  queryPositions: 'u32',
  keyPositions: 'u32',
  /** See `PlanExtras`. */
  slopes: 'u32',
  slopeStride: 'u32',
  sinks: 'u32',
  lengths: 'u32',
  pages: 'u32',
  pageShift: 'u32',
  biasItemStride: 'u32',
  biasHeadStride: 'u32',
  biasRowStride: 'u32',
  scale: 'f32',
  softcap: 'f32',
  perSoftcap: 'f32',
  keepScale: 'f32',
  threshold: 'u32',
  querySeed: 'u32',
  keySeed: 'u32',
} as const;

export type Uniform = keyof typeof UNIFORMS;

export const PLAN_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  fn planWord(word: u32) -> u32 {
    return plan[word / 4u][word % 4u];
  }
  fn tilesIn(count: u32) -> u32 {
    return (count + ${TILE - 1}u) / ${TILE}u;
  }
  fn sliceOf(batch: u32, head: u32) -> u32 {
    return batch * params.sliceStride + head / params.sliceHeads;
  }`;

function declareWorkTile(side: Side, { blockM }: TileShape): string {
  return wgsl`
    struct WorkTile {
      batch: u32,
      // The first of its query heads, their end, and their key head.
      head: u32,
      endHead: u32,
      keyHead: u32,
      tile: u32,
      firstRow: u32,
      split: u32,
    }
    ${PLAN_FUNCTIONS}
    // The plan ranks tiles longest first, so that the last workgroups to start are the shortest. They start in
    // sections of params.swizzle, which share their streamed rows in L2: every pack's first section, then every second.
    fn workTileOf(group: u32) -> WorkTile {
      let tiles = tilesIn(params.${side}Length);
      let section = group / params.swizzle;
      let inPack = section / params.packs * params.swizzle + group % params.swizzle;
      let block = inPack / params.splits;
      let rank = block / params.blocksPerTile;
      let firstHead = section % params.packs * params.packedHeads;
      let batch = firstHead / params.queryHeads;
      let head = firstHead % params.queryHeads;
      // Workgroups that only pad the last section get a tile that does not exist.
      let tile = select(planWord(params.order + sliceOf(batch, head) * tiles + rank), tiles, rank >= tiles);
      let keyHead = head / (params.queryHeads / params.keyHeads);
      let split = inPack % params.splits;
      let heads = head + ${side === 'query' ? 'vec2u(0u, params.packedHeads)' : 'vec2u(split, split + 1u) * params.packedHeads / params.splits'};
      return WorkTile(batch, heads.x, heads.y, keyHead, tile, block % params.blocksPerTile * ${blockM}u, split);
    }`;
}

/**
 * Query rows interleave the packed heads, so that a few queries still fill a tile with rows that share their keys.
 * A row past the end repeats the last one, and is not stored.
 */
function declareRow(side: Side): string {
  return wgsl`
    struct Row {
      token: u32,
      head: u32,
      // Its index among the rows of the resident side's tensors.
      index: u32,
      exists: bool,
    }
    // A row's token within its tile. On numbers this small the product is exact, and cheaper than a division.
    fn tokenInTile(row: u32) -> u32 {
      return ${side === 'query' ? 'u32((f32(row) + 0.5) * params.perPackedHeads)' : 'row'};
    }
    fn rowOf(work: WorkTile, index: u32) -> Row {
      let row = work.firstRow + index;
      let offset = tokenInTile(row);
      let wanted = work.tile * ${TILE}u + offset;
      let token = min(wanted, params.${side}Length - 1u);
      let head = ${side === 'query' ? 'work.head + row - offset * params.packedHeads' : 'work.keyHead'};
      return Row(token, head, (work.batch * params.${side}Length + token) * params.${side}Heads + head, token == wanted && offset < ${TILE}u);
    }`;
}

/** Declares `workTileOf(group)`, a workgroup's share of the work, and `rowOf(work, index)`, one of its rows. */
export function schedulerDeclarations({ pass }: PassConfig, tile: TileShape): string {
  return wgsl`${[declareWorkTile(GEMMS[pass].side, tile), declareRow(GEMMS[pass].side)]}`;
}
