// Block sparsity: the iterator over the blocks that a work tile must visit. It follows the plan's runs of tiles, and is
// uniform in a workgroup.
import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { TILE_KIND_FUNCTION, TILE_KINDS } from '@wgops/mask/kernel';
import { LIST_HEADER, LIST_RANGES, MIXED, otherSide, type Side, SUBTILE, SUBTILES, TILE } from '../../plan/layout.js';
import { GEMMS, type PassConfig, type TileShape } from './passes.js';

/** Only a query tile's list can overflow, and its last run is then classified a tile at a time. */
const CLASSIFY_MIXED = `
  if (kind == ${MIXED}u) {
    let at = params.bounds / 4u + 2u * (list.plane * tiles + tile);
    let rows = vec2u(list.work.tile * ${TILE}u, min((list.work.tile + 1u) * ${TILE}u, params.queryLength));
    kind = tileKind(vec4i(plan[at]), vec4i(plan[at + 1u]), i32(rows.x), i32(rows.y));
    end = tile + 1u;
  }`;

/** Keys have a list for each of their query heads. */
const NEXT_HEAD = `
  // If the block is past its list's end, moves on to the next query head that has any block.
  fn nextHead(list: ptr<function, BlockList>, block: ptr<function, Block>) {
    while (!exists(*block) & (list.head + 1u < list.work.endHead)) {
      *list = blockListOf(list.work, list.head + 1u);
      *block = firstBlock(*list);
    }
  }`;

/** Declares `storedToken(token)`: where in the pool a token is, which counts through the whole batch. `page` reads word `at` of the plan. */
export function storedToken(page: string): string {
  return wgsl`
    fn storedToken(token: u32) -> u32 {
      let at = params.pages + (token >> params.pageShift);
      return (${page} << params.pageShift) | (token & ((1u << params.pageShift) - 1u));
    }`;
}

const PAGED_INDEX = `
  let token = storedToken(list.work.batch * params.keyLength + min(start + row, params.keyLength - 1u));
  return (token * params.keyHeads + list.work.keyHead) * width + column;`;

/** Written so that only one multiplication and the minimum stay in the loop. */
function contiguousIndex(side: Side): string {
  const length = `params.${otherSide(side)}Length`;
  return wgsl`
    let stride = params.${otherSide(side)}Heads * width;
    let first = list.work.batch * ${length} * stride + ${side === 'query' ? 'list.work.keyHead' : 'list.head'} * width + column;
    return min(start * stride + (first + row * stride), first + (${length} - 1u) * stride);`;
}

function declareBlockList(side: Side, { blockM, blockN }: TileShape): string {
  const widen = (subtile: number): string => wgsl`
    let range${subtile} = vec2u(planWord(start + ${LIST_RANGES + 2 * subtile}u), planWord(start + ${LIST_RANGES + 2 * subtile + 1}u));
    visible = select(visible, vec2u(min(visible.x, range${subtile}.x), max(visible.y, range${subtile}.y)), (subtiles.x <= ${subtile}u) & (${subtile}u <= subtiles.y));`;
  return wgsl`
    struct BlockList {
      work: WorkTile,
      head: u32,
      runs: u32,
      plane: u32,
      // The streamed rows outside this range are hidden from every resident row.
      visible: vec2u,
      tilesPerSplit: u32,
    }
    fn blockListOf(work: WorkTile, head: u32) -> BlockList {
      let index = sliceOf(work.batch, head) * tilesIn(params.${side}Length) + work.tile;
      let start = params.lists + index * (${LIST_HEADER}u + params.slots);
      let subtiles = vec2u(tokenInTile(work.firstRow), tokenInTile(work.firstRow + ${blockM - 1}u)) / ${SUBTILE}u;
      var visible = vec2u(0xffffffffu, 0u);
      ${unroll(SUBTILES, widen)}
      let tilesPerSplit = ${side === 'query' ? '(tilesIn(planWord(start)) + params.splits - 1u) / params.splits' : 'tilesIn(params.queryLength)'};
      return BlockList(work, head, start + ${LIST_HEADER}u, planWord(start + 1u), vec2u(visible.x / ${blockN}u * ${blockN}u, visible.y), tilesPerSplit);
    }`;
}

/**
 * Declares `blockListOf(work, head)` and its iterator: `firstBlock`, then `advance` by a block or `seekRun` by a run.
 * Split-KV gives each split equally many of the visited tiles, whatever the mask. Past the list's end the iterator
 * stays on a masked block of rows that do not exist.
 */
export function blockListDeclarations({ pass, isPaged }: PassConfig, tile: TileShape): string {
  const [{ side }, { blockN }] = [GEMMS[pass], tile];
  const length = `params.${otherSide(side)}Length`;
  return wgsl`
    ${side === 'query' && TILE_KIND_FUNCTION}
    ${declareBlockList(side, tile)}
    struct Block {
      // Its first streamed row, and the row at which its run ends.
      start: u32,
      runEnd: u32,
      // Blocks from this row on must be masked.
      maskedFrom: u32,
      // Where the search for the next run goes on, and the tiles that this split has yet to visit.
      tile: u32,
      slot: u32,
      tilesLeft: u32,
    }
    // Moves to the first block of the next run, after leaving out \`skip\` visited tiles.
    fn seekRun(list: BlockList, block: ptr<function, Block>, skip: u32) {
      let tiles = tilesIn(${length});
      var toSkip = skip;
      var run = vec2u();
      var kind = 0u;
      while ((run.x >= run.y) & (block.tilesLeft > 0u) & (block.tile * ${TILE}u < list.visible.y)) {
        let tile = block.tile;
        let nextRun = select(tiles, min(planWord(list.runs + block.slot + 1u) >> 2u, tiles), block.slot + 1u < params.slots);
        var end = max(nextRun, tile);
        kind = planWord(list.runs + block.slot) & 3u;
        ${side === 'query' && CLASSIFY_MIXED}
        let visited = select(end - tile, 0u, kind == ${TILE_KINDS.skipped}u);
        let skipped = min(toSkip, visited);
        let taken = min(block.tilesLeft, visited - skipped);
        run = vec2u(max((tile + skipped) * ${TILE}u, list.visible.x), min((tile + skipped + taken) * ${TILE}u, list.visible.y));
        toSkip -= skipped;
        block.tilesLeft -= taken;
        block.slot += u32(end >= nextRun);
        block.tile = end;
      }
      let isOver = run.x >= run.y;
      block.start = select(run.x, tiles * ${TILE}u, isOver);
      block.runEnd = select(run.y, tiles * ${TILE}u + 1u, isOver);
      // A block that passes the end of the sequence is masked too.
      let whole = ${length} / ${blockN}u * ${blockN}u;
      block.maskedFrom = select(whole, 0u, isOver | (kind == ${TILE_KINDS.masked}u));
    }
    fn firstBlock(list: BlockList) -> Block {
      var block = Block();
      block.tilesLeft = list.tilesPerSplit;
      seekRun(list, &block, ${side === 'query' ? 'list.work.split * list.tilesPerSplit' : '0u'});
      return block;
    }
    fn advance(list: BlockList, block: ptr<function, Block>) {
      block.start += ${blockN}u;
      if (block.start >= block.runEnd) { seekRun(list, block, 0u); }
    }
    fn exists(block: Block) -> bool {
      return block.start < ${length};
    }
    fn needsMask(block: Block) -> bool {
      return block.start >= block.maskedFrom;
    }
    ${side === 'key' && NEXT_HEAD}
    ${isPaged && storedToken('planWord(at)')}
    // The index of an element of a streamed tensor whose rows have \`width\` elements. Past the end the last row repeats.
    fn streamedIndex(list: BlockList, start: u32, row: u32, column: u32, width: u32) -> u32 {
      ${isPaged ? PAGED_INDEX : contiguousIndex(side)}
    }`;
}
