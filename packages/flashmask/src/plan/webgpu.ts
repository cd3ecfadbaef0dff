import type { Context, Tensor } from '@wgops/core';
import {
  defineMap,
  defineShader,
  dispatch,
  type KernelCall,
  radixSort,
  reads,
  scratch,
  wgsl,
  workgroupScan,
  writes,
} from '@wgops/core/kernel';
import { TILE_KIND_FUNCTION, TILE_KINDS } from '@wgops/mask/kernel';
import {
  LIST_HEADER,
  LIST_RANGES,
  MIXED,
  otherSide,
  type PlanLayout,
  type Side,
  SUBTILES,
  TILE,
  WORK_UNIT,
} from './layout.js';
import type { PlanSignature } from './operator.js';
import { buildTree, RANGE_FUNCTIONS } from './tree.js';
import { visibleDeclarations } from './visible.js';

const THREADS = 64;

const sectionShader = /* @__PURE__ */ defineShader('planSection', () => ({
  bindings: { section: reads('u32'), plan: writes('u32') },
  uniforms: { start: 'u32', words: 'u32' },
  threads: 256,
  main: wgsl`
    let word = group * 256u + thread;
    if (word < params.words) { plan[params.start + word] = section[word]; }`,
}));

const RANGE_ENDS = {
  query: `keyRangeEnd(plane, other, tile * ${TILE}u, min((tile + 1u) * ${TILE}u, params.rows))`,
  key: 'rowRangeEnd(plane, tile, other, params.across)',
};

/** One workgroup for each block list. Each thread walks a share of it, and a scan tells it which slots its runs go to. */
const listsShader = /* @__PURE__ */ defineShader(
  'planLists',
  ({ side, hasBlocks }: { side: Side; hasBlocks: boolean }) => ({
    bindings: {
      canonical: reads('vec4u'),
      bounds: reads('vec4i'),
      tree: reads('vec4i'),
      blockMask: hasBlocks && reads('u32'),
      plan: writes('u32'),
    },
    uniforms: {
      rows: 'u32',
      keys: 'u32',
      tiles: 'u32',
      across: 'u32',
      acrossLength: 'u32',
      keyTiles: 'u32',
      levels: 'u32',
      share: 'u32',
      slots: 'u32',
      lists: 'u32',
      heads: 'u32',
      maskBatch: 'u32',
      maskHeads: 'u32',
      blockBatch: 'u32',
      blockHeads: 'u32',
    },
    threads: THREADS,
    declarations: wgsl`
    ${TILE_KIND_FUNCTION}
    ${RANGE_FUNCTIONS}
    ${workgroupScan('scan', 'u32', THREADS)}
    ${visibleDeclarations(side, THREADS)}
    fn planeFor(slice: u32, batch: u32, heads: u32) -> u32 {
      return slice / params.heads % batch * heads + slice % params.heads / (params.heads / heads);
    }
    fn kindAt(list: u32, other: u32) -> u32 {
      let slice = list / params.tiles;
      let tile = vec2u(list % params.tiles, other).${side === 'query' ? 'xy' : 'yx'};
      let tiles = vec2u(params.tiles, params.across).${side === 'query' ? 'xy' : 'yx'};
      ${
        hasBlocks &&
        `let block = (planeFor(slice, params.blockBatch, params.blockHeads) * tiles.x + tile.x) * tiles.y + tile.y;
        if (blockMask[block] == 0u) { return ${TILE_KINDS.skipped}u; }`
      }
      let at = 2u * (planeFor(slice, params.maskBatch, params.maskHeads) * tiles.y + tile.y);
      return tileKind(bounds[at], bounds[at + 1u], i32(tile.x * ${TILE}u), i32(min((tile.x + 1u) * ${TILE}u, params.rows)));
    }
    fn rangeEnd(plane: u32, tile: u32, other: u32) -> u32 {
      return ${hasBlocks ? 'other + 1u' : RANGE_ENDS[side]};
    }`,
    main: wgsl`
    let plane = planeFor(group / params.tiles, params.maskBatch, params.maskHeads);
    let tile = group % params.tiles;
    let share = min(vec2u(thread, thread + 1u) * params.share, vec2u(params.across));
    // No tile is of the kind MIXED, so the first starts a run.
    var kindBefore = ${MIXED}u;
    if (0u < share.x && share.x < share.y) { kindBefore = kindAt(group, share.x - 1u); }
    var previous = kindBefore;
    var starts = 0u;
    var visited = 0u;
    for (var other = share.x; other < share.y; ) {
      let kind = kindAt(group, other);
      let end = min(rangeEnd(plane, tile, other), share.y);
      starts += u32(kind != previous);
      if (kind != ${TILE_KINDS.skipped}u) { visited += min(end * ${TILE}u, params.acrossLength) - other * ${TILE}u; }
      previous = kind;
      other = end;
    }
    let runs = scan(thread, starts);
    let work = scan(thread, visited).total;
    let list = params.lists + group * (${LIST_HEADER}u + params.slots);
    let visible = visibleRangesOf(thread, plane, tile, share);
    if (thread == 0u) {
      plan[list] = work;
      plan[list + 1u] = plane;
    }
    if (thread < ${SUBTILES}u) {
      plan[list + ${LIST_RANGES}u + 2u * thread] = visible.first[thread];
      plan[list + ${LIST_RANGES + 1}u + 2u * thread] = visible.end[thread];
    }
    var slot = runs.before;
    let endSlot = min(slot + starts, params.slots);
    previous = kindBefore;
    for (var other = share.x; slot < endSlot; other = rangeEnd(plane, tile, other)) {
      let kind = kindAt(group, other);
      if (kind != previous) {
        let overflows = slot + 1u == params.slots && runs.total > params.slots;
        plan[list + ${LIST_HEADER}u + slot] = (other << 2u) | select(kind, ${MIXED}u, overflows);
        slot++;
      }
      previous = kind;
    }
    for (var unused = runs.total + thread; unused < params.slots; unused += ${THREADS}u) {
      plan[list + ${LIST_HEADER}u + unused] = params.across << 2u;
    }`,
  }),
);

/** Sorting by counting is quadratic, but one dispatch: the quicker way up to this many tiles. */
const FEW_TILES = 2048;

/** Sorts by counting: one workgroup for each list finds how many of its slice's lists go before it. */
const orderShader = /* @__PURE__ */ defineShader('planOrder', () => ({
  bindings: { plan: writes('u32') },
  uniforms: { tiles: 'u32', slots: 'u32', lists: 'u32', order: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${workgroupScan('scan', 'u32', THREADS)}
    fn workOf(list: u32) -> u32 {
      return (plan[params.lists + list * (${LIST_HEADER}u + params.slots)] + ${WORK_UNIT - 1}u) / ${WORK_UNIT}u;
    }`,
  main: wgsl`
    let tile = group % params.tiles;
    let first = group - tile;
    let own = workOf(group);
    var ahead = 0u;
    for (var other = thread; other < params.tiles; other += ${THREADS}u) {
      let work = workOf(first + other);
      ahead += u32(work > own || (work == own && other < tile));
    }
    let rank = scan(thread, ahead).total;
    if (thread == 0u) { plan[params.order + first + rank] = tile; }`,
}));

/** Keys that sort the lists with the most work first. */
const writeSortKeys = /* @__PURE__ */ defineMap('planSortKeys', () => ({
  inputs: { plan: 'u32' },
  output: 'u32',
  uniforms: { lists: 'u32', slots: 'u32', maxKey: 'u32' },
  element: wgsl`
    let work = load_plan(params.lists + index * (${LIST_HEADER}u + params.slots));
    return params.maxKey - (work + ${WORK_UNIT - 1}u) / ${WORK_UNIT}u;`,
}));

export function writeSection(context: Context, plan: Tensor, start: number, section: Tensor | undefined): void {
  const words = section?.size ?? 0;
  dispatch(context, sectionShader(undefined), {
    bindings: { section, plan },
    uniforms: { start, words },
    groups: Math.ceil(words / 256),
  });
}

function writeOrder(context: Context, plan: Tensor, layout: PlanLayout, side: Side): void {
  const own = layout[side];
  const { lists, slots, tiles } = own;
  const count = layout.batch * layout.heads * tiles;
  if (tiles <= FEW_TILES) {
    dispatch(context, orderShader(undefined), { bindings: { plan }, uniforms: own, groups: count });
    return;
  }
  const keys = scratch(context, [count], 'u32');
  const maxKey = Math.ceil(layout[otherSide(side)].length / WORK_UNIT);
  writeSortKeys(context, undefined, { inputs: { plan }, output: keys, uniforms: { lists, slots, maxKey } });
  writeSection(context, plan, own.order, radixSort(context, keys, { maxKey, rowLength: tiles }).order);
}

export function gpuPlan({ context, inputs, outputs: { plan }, attributes: layout }: KernelCall<PlanSignature>): void {
  const { canonical, bounds, blockMask } = inputs;
  const [maskBatch, maskHeads] = bounds.shape;
  const [blockBatch, blockHeads] = blockMask?.shape ?? [1, 1];
  writeSection(context, plan, 0, canonical);
  writeSection(context, plan, layout.bounds, bounds);
  const { tree, levels, topTiles } = buildTree(context, bounds, layout, THREADS);
  for (const side of ['query', 'key'] as const) {
    const own = layout[side];
    const groups = layout.batch * layout.heads * own.tiles;
    const { tiles: across, length: acrossLength } = layout[otherSide(side)];
    dispatch(context, listsShader({ side, hasBlocks: blockMask !== undefined }), {
      bindings: { canonical, bounds, tree, blockMask, plan },
      uniforms: {
        ...own,
        across,
        acrossLength,
        keyTiles: layout.key.tiles,
        levels,
        share: topTiles * Math.ceil(across / (topTiles * THREADS)),
        rows: layout.query.length,
        keys: layout.key.length,
        heads: layout.heads,
        maskBatch,
        maskHeads,
        blockBatch,
        blockHeads,
      },
      groups,
    });
    writeOrder(context, plan, layout, side);
    writeSection(context, plan, own.positions, inputs[`${side}Positions`]);
  }
}
