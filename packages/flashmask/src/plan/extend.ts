// Appends a call's small tensors to its plan, since the kernels have no bindings left for them. A forward with key lengths
// and no mask has no plan to begin with, and gets its block lists here, in a time that the cache's capacity hardly changes.
import type { Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import {
  defineShader,
  dispatch,
  type ErrorInfo,
  type KernelCall,
  loadElements,
  Operator,
  raiseFault,
  reads,
  storeElements,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { LIST_HEADER, LIST_RANGES, type PlanExtras, type PlanLayout, SUBTILES, TILE } from './layout.js';
import type { Window } from './restrict.js';
import { writeSection } from './webgpu.js';

/** The signature of `extendOperator`. */
export type ExtendSignature = {
  /** `plan` is absent only on a back end that runs shaders, and only with `keyLengths`. */
  inputs: { plan?: Tensor; alibiSlopes?: Tensor; sink?: Tensor; keyLengths?: Tensor; blockTable?: Tensor };
  /** The longer plan. */
  outputs: { plan: Tensor };
  /** Its layout, the pages in the pool, and what a row sees if there is no `plan`. */
  attributes: Window & { layout: PlanLayout & { extras: PlanExtras }; pool: number };
};

export function extendedLayout(
  layout: PlanLayout,
  { alibiSlopes, sink, keyLengths, blockTable }: ExtendSignature['inputs'],
  pageSize: number,
): ExtendSignature['attributes']['layout'] {
  // An empty plan must not put a section at 0.
  let words = Math.max(layout.words, 4);
  const [slopes, sinks, lengths, pages] = [alibiSlopes, sink, keyLengths, blockTable].map((tensor) => {
    const start = words;
    words += 4 * Math.ceil((tensor?.size ?? 0) / 4);
    return tensor ? start : 0;
  });
  const [slopeStride, pageShift] = [alibiSlopes?.shape[1] ?? 0, blockTable ? Math.log2(pageSize) : 0];
  return { ...layout, words, extras: { slopes, slopeStride, sinks, lengths, pages, pageShift } };
}

/** Set in a fault's first word if that is an entry of the block table, and not an item. */
const IS_PAGE = 2 ** 31;

function faultOf(at: number, value: number, { keys, pageCount, pool }: Readonly<Record<string, number>>): ErrorInfo {
  const entry = `blockTable[${Math.floor((at - IS_PAGE) / pageCount)}, ${(at - IS_PAGE) % pageCount}]`;
  const rule = at < IS_PAGE ? `keyLengths[${at}] must be from 0 to ${keys}` : `${entry} must be from 0 to ${pool - 1}`;
  return { code: 'INDEX_OUT_OF_RANGE', detail: `${rule}, got ${value | 0}` };
}

const THREADS = 256;

const COPY_PAGES = /* @__PURE__ */ wgsl`
  // Kernels read whole tiles, so the last page repeats to the end of its tile.
  let livePages = pagesFor(u32(length));
  let page = tile * ${THREADS}u + thread;
  if (page < min(pagesFor(tilesIn(length) * ${TILE}u), params.pageCount)) {
    let entry = item * params.pageCount + min(page, livePages - 1u);
    if (blockTable[entry] >= params.pool) { raiseFault(${IS_PAGE}u + entry, blockTable[entry]); }
    plan[params.pages + item * params.pageCount + page] = min(blockTable[entry], params.pool - 1u);
  }`;

/** Writes what a forward reads: a query tile's list, the records of its masked tiles, and which key tiles are visited. */
const WRITE_LIST = /* @__PURE__ */ wgsl`
  let keyTiles = tilesIn(params.keys);
  let shift = length - params.rows;
  let firstKey = shift - params.left;
  for (var at = tile * ${THREADS}u + thread; at < keyTiles; at += params.perItem * ${THREADS}u) {
    plan[params.keyLists + (item * keyTiles + at) * (${LIST_HEADER}u + params.keySlots)] = u32(at < tilesIn(length) && i32(at + 1u) * ${TILE} > firstKey);
  }
  let tiles = tilesIn(params.rows);
  if (tile >= tiles) { return; }
  // The keys that any row of the tile sees, and those that every row does.
  let own = vec2i(i32(tile) * ${TILE}, min(i32(tile + 1u) * ${TILE}, params.rows) - 1) + shift;
  let reach = vec2i(-params.left, params.right + 1);
  let anySees = clamp(own + reach, vec2i(), vec2i(length));
  let allSee = clamp(own.yx + reach, vec2i(), vec2i(length));
  let outer = select(vec2u(), vec2u(u32(anySees.x) / ${TILE}u, tilesIn(anySees.y)), anySees.x < anySees.y);
  let innerStart = clamp(tilesIn(allSee.x), outer.x, outer.y);
  var ends = array(0u, outer.x, innerStart, clamp(u32(allSee.y) / ${TILE}u, innerStart, outer.y), outer.y, keyTiles);
  for (var run = 1u; run < 4u; run += 2u) {
    for (var key = ends[run] * ${TILE}u + thread; key < min(ends[run + 1u] * ${TILE}u, u32(params.keys)); key += ${THREADS}u) {
      let seen = vec2u(clamp(i32(key) - shift + vec2i(-params.right, params.left + 1), vec2i(), vec2i(params.rows)));
      let record = 4u * (item * u32(params.keys) + key);
      plan[record] = select(0u, seen.y, i32(key) < length);
      plan[record + 1u] = u32(params.rows);
      plan[record + 2u] = 0u;
      plan[record + 3u] = seen.x;
    }
  }
  if (thread > 0u) { return; }
  let list = params.lists + (item * tiles + tile) * (${LIST_HEADER}u + params.slots);
  plan[params.order + item * tiles + tile] = tiles - 1u - tile;
  plan[list] = min(outer.y * ${TILE}u, u32(params.keys)) - outer.x * ${TILE}u;
  plan[list + 1u] = item;
  for (var at = 0u; at < ${2 * SUBTILES}u; at++) { plan[list + ${LIST_RANGES}u + at] = u32(anySees[at % 2u]); }
  var kinds = array(${(['skipped', 'masked', 'unmasked', 'masked', 'skipped'] as const).map((kind) => `${TILE_KINDS[kind]}u`).join(', ')});
  var slot = 0u;
  for (var run = 0u; run < 5u; run++) {
    if (ends[run] == ends[run + 1u]) { continue; }
    plan[list + ${LIST_HEADER}u + slot] = (ends[run] << 2u) | kinds[run];
    slot++;
  }
  for (; slot < params.slots; slot++) { plan[list + ${LIST_HEADER}u + slot] = keyTiles << 2u; }`;

/** For each batch item, a workgroup for each tile of queries, or more if it has many pages. */
const lengthsShader = /* @__PURE__ */ defineShader(
  'planLengths',
  ({ isPaged, writesLists }: { isPaged: boolean; writesLists: boolean }) => ({
    bindings: { keyLengths: reads('i32'), blockTable: isPaged && reads('u32'), plan: writes('u32') },
    uniforms: {
      ...({ rows: 'i32', keys: 'i32', left: 'i32', right: 'i32', perItem: 'u32', lengths: 'u32' } as const),
      ...({ pages: 'u32', pageCount: 'u32', pageShift: 'u32', pool: 'u32' } as const),
      ...({ lists: 'u32', slots: 'u32', order: 'u32', keyLists: 'u32', keySlots: 'u32' } as const),
    },
    threads: THREADS,
    fault: faultOf,
    declarations: wgsl`
      fn tilesIn(count: i32) -> u32 { return (u32(count) + ${TILE - 1}u) / ${TILE}u; }
      fn pagesFor(count: u32) -> u32 { return (count + (1u << params.pageShift) - 1u) >> params.pageShift; }`,
    main: wgsl`
      let item = group / params.perItem;
      let tile = group % params.perItem;
      let length = clamp(keyLengths[item], 0, params.keys);
      if (tile == 0u && thread == 0u) {
        if (length != keyLengths[item]) { raiseFault(item, u32(keyLengths[item])); }
        plan[params.lengths + item] = u32(length);
      }
      ${[isPaged && COPY_PAGES, writesLists && WRITE_LIST]}`,
  }),
);

function gpuKernel({ context, inputs, outputs: { plan }, attributes }: KernelCall<ExtendSignature>): void {
  const { keyLengths, blockTable } = inputs;
  const { left, right, pool, layout } = attributes;
  const { query, key, extras } = layout;
  writeSection(context, plan, 0, inputs.plan);
  writeSection(context, plan, extras.slopes, inputs.alibiSlopes);
  writeSection(context, plan, extras.sinks, inputs.sink);
  if (!keyLengths) return;
  const pageCount = blockTable?.shape[1] ?? 0;
  const perItem = Math.max(query.tiles, Math.ceil(pageCount / THREADS), 1);
  const own = { rows: query.length, keys: key.length, keyLists: key.lists, keySlots: key.slots };
  dispatch(context, lengthsShader({ isPaged: !!blockTable, writesLists: !inputs.plan }), {
    bindings: { keyLengths, blockTable, plan },
    uniforms: Object.assign(own, query, extras, { left, right, perItem, pageCount, pool }),
    groups: keyLengths.size * perItem,
  });
}

function cpuKernel({ context, inputs, outputs, attributes: { layout, pool } }: KernelCall<ExtendSignature>): void {
  const { slopes, sinks, lengths, pages, pageShift } = layout.extras;
  const [keys, pageCount] = [layout.key.length, inputs.blockTable?.shape[1] ?? 0];
  const plan = new Uint32Array(layout.words);
  plan.set(loadElements(inputs.plan as Tensor));
  if (inputs.alibiSlopes) new Float32Array(plan.buffer).set(loadElements(inputs.alibiSlopes), slopes);
  if (inputs.sink) new Float32Array(plan.buffer).set(loadElements(inputs.sink), sinks);
  const checked = (at: number, value: number, most: number): number => {
    if (value >= 0 && value <= most) return value;
    const { code, detail } = faultOf(at, value, { keys, pageCount, pool });
    raiseFault(context, code, detail);
    return value < 0 ? 0 : most;
  };
  const table = inputs.blockTable && loadElements(inputs.blockTable);
  for (const [item, length] of inputs.keyLengths ? loadElements(inputs.keyLengths).entries() : []) {
    plan[lengths + item] = checked(item, length, keys);
    for (let page = 0; table && page << pageShift < plan[lengths + item]; page++) {
      const entry = item * pageCount + page;
      plan[pages + entry] = checked(IS_PAGE + entry, table[entry], pool - 1);
    }
  }
  storeElements(outputs.plan, plan);
}

/** Checks a call's key lengths and pages, and puts them and its other small tensors at the end of its plan. */
export const extendOperator: Operator<ExtendSignature> = /* @__PURE__ */ new Operator({
  name: 'extendPlan',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuKernel, cpuKernel),
});
