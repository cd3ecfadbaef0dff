// A block list is built by ranges of tiles of one kind, not tile by tile, or planning would be quadratic.
//
// Along a key tile's list, the kind changes only where a row tile meets one of that key tile's eight bounds.
//
// Along a row tile's list, a tree over the key tiles finds the ranges. A node holds two sets of bounds: those that hide
// the most of any of its tiles', and those that hide the least. Kinds are ordered by how much they hide, so if the two
// sets give the same kind, every tile between them has it. A list costs a descent for each change of kind.
import type { Context, Tensor } from '@wgops/core';
import { defineShader, dispatch, type Elements, reads, scratch, wgsl, writes } from '@wgops/core/kernel';
import { tileKind } from '@wgops/mask/kernel';
import { type PlanLayout, TILE } from './layout.js';

/** A node of level `n` has `1 << (LEVEL_BITS * n)` key tiles. */
const LEVEL_BITS = 2;
const CHILDREN = 1 << LEVEL_BITS;

/** The nodes of one level, each as eight bounds. */
interface Level {
  readonly most: Elements;
  readonly least: Elements;
}

/** Of each interval's `minStart, maxStart, minEnd, maxEnd`, takes `start` of the first two and `end` of the others. */
function joinChildren(children: Elements, start: typeof Math.min, end: typeof Math.min): Int32Array {
  const nodes = new Int32Array(8 * Math.ceil(children.length / 8 / CHILDREN));
  for (let at = 0; at < children.length; at++) {
    const child = at >> 3;
    const to = 8 * (child >> LEVEL_BITS) + (at % 8);
    nodes[to] = child % CHILDREN === 0 ? children[at] : (at % 4 < 2 ? start : end)(nodes[to], children[at]);
  }
  return nodes;
}

/** One mask plane's tiles, on the CPU. */
export class BoundsTree {
  private readonly levels: Level[];
  private readonly tiles: number;

  /** @param bounds Those of the plane's key tiles. */
  constructor(private readonly bounds: Elements) {
    this.tiles = bounds.length / 8;
    let top: Level = { most: bounds, least: bounds };
    this.levels = [top];
    while (top.most.length > 8) {
      top = { most: joinChildren(top.most, Math.min, Math.max), least: joinChildren(top.least, Math.max, Math.min) };
      this.levels.push(top);
    }
  }

  /** The kind of a key tile for the rows from `start` to `end`. */
  kindOf(keyTile: number, start: number, end: number): number {
    return tileKind(this.bounds, keyTile, start, end);
  }

  /** The end of a range of key tiles from `keyTile` on that are of one kind for these rows. */
  keyRangeEnd(keyTile: number, start: number, end: number): number {
    for (let level = this.levels.length - 1; level > 0; level--) {
      const { most, least } = this.levels[level];
      const shift = LEVEL_BITS * level;
      const node = keyTile >> shift;
      if (node << shift === keyTile && tileKind(most, node, start, end) === tileKind(least, node, start, end)) {
        return Math.min((node + 1) << shift, this.tiles);
      }
    }
    return keyTile + 1;
  }

  /** The end of a range of row tiles from `rowTile` on that are of one kind for a key tile. */
  rowRangeEnd(keyTile: number, rowTile: number, rowTiles: number): number {
    let end = rowTiles;
    for (let at = 8 * keyTile; at < 8 * keyTile + 8; at++) {
      const meets = Math.floor(this.bounds[at] / TILE);
      if (meets >= rowTile) end = Math.min(end, Math.max(meets, rowTile + 1));
    }
    return end;
  }
}

/**
 * The tree on WebGPU is `[planes, key tiles, 4]` of vec4i: each node's bounds that hide the most, then the least. Level
 * `n` starts at node `key tiles >> n`. It needs the uniform `keyTiles`.
 */
const NODE_FUNCTION = `
  fn nodeAt(plane: u32, level: u32, node: u32) -> u32 {
    return 4u * (plane * params.keyTiles + (params.keyTiles >> level) + node);
  }`;

/** `BoundsTree`'s two searches. They need `tileKind`, the bindings `bounds` and `tree`, and the uniform `levels` too. */
export const RANGE_FUNCTIONS: string = /* @__PURE__ */ wgsl`
  ${NODE_FUNCTION}
  fn keyRangeEnd(plane: u32, keyTile: u32, start: u32, end: u32) -> u32 {
    for (var level = min(params.levels, countTrailingZeros(keyTile) / ${LEVEL_BITS}u); level > 0u; level--) {
      let at = nodeAt(plane, level, keyTile >> (${LEVEL_BITS}u * level));
      let most = tileKind(tree[at], tree[at + 1u], i32(start), i32(end));
      let least = tileKind(tree[at + 2u], tree[at + 3u], i32(start), i32(end));
      if (most == least) { return min(keyTile + (1u << (${LEVEL_BITS}u * level)), params.keyTiles); }
    }
    return keyTile + 1u;
  }
  fn rowRangeEnd(plane: u32, keyTile: u32, rowTile: u32, rowTiles: u32) -> u32 {
    var ends = vec4u(rowTiles);
    for (var interval = 0u; interval < 2u; interval++) {
      let meets = vec4u(bounds[2u * (plane * params.keyTiles + keyTile) + interval]) / ${TILE}u;
      ends = select(ends, min(ends, max(meets, vec4u(rowTile + 1u))), meets >= vec4u(rowTile));
    }
    return min(min(ends.x, ends.y), min(ends.z, ends.w));
  }`;

const THREADS = 64;

/** Builds one level from the one below. A thread joins one vec4i of a node. */
const levelShader = /* @__PURE__ */ defineShader('planTree', () => ({
  bindings: { bounds: reads('vec4i'), tree: writes('vec4i') },
  uniforms: { planes: 'u32', keyTiles: 'u32', level: 'u32', nodes: 'u32', children: 'u32' },
  threads: THREADS,
  declarations: wgsl`
    ${NODE_FUNCTION}
    fn childAt(plane: u32, child: u32, part: u32) -> vec4i {
      if (params.level == 1u) { return bounds[2u * (plane * params.keyTiles + child) + part % 2u]; }
      return tree[nodeAt(plane, params.level - 1u, child) + part];
    }`,
  main: wgsl`
    let index = group * ${THREADS}u + thread;
    let part = index % 4u;
    let node = index / 4u % params.nodes;
    let plane = index / 4u / params.nodes;
    if (plane >= params.planes) { return; }
    var low = childAt(plane, ${CHILDREN}u * node, part);
    var high = low;
    for (var child = ${CHILDREN}u * node + 1u; child < min(${CHILDREN}u * (node + 1u), params.children); child++) {
      let value = childAt(plane, child, part);
      low = min(low, value);
      high = max(high, value);
    }
    tree[nodeAt(plane, params.level, node) + part] = select(vec4i(high.xy, low.zw), vec4i(low.xy, high.zw), part < 2u);`,
}));

/** A tree on WebGPU. */
export interface DeviceTree {
  readonly tree: Tensor;
  /** Above the key tiles themselves. */
  readonly levels: number;
  /** The key tiles in a node of its top level. */
  readonly topTiles: number;
}

/**
 * For a WebGPU kernel whose `threads` share each list. The tree stops where its nodes would leave some of them idle, and
 * few lists do not repay its dispatches. So it has no level until both sides have `4 * threads` tiles.
 */
export function buildTree(context: Context, bounds: Tensor, { query, key }: PlanLayout, threads: number): DeviceTree {
  const levels = Math.max(0, Math.floor(Math.log2(Math.min(query.tiles, key.tiles) / threads) / LEVEL_BITS));
  const planes = bounds.shape[0] * bounds.shape[1];
  const tree = levels > 0 ? scratch(context, [planes, key.tiles, 16], 'i32') : bounds;
  for (let level = 1, children = key.tiles; level <= levels; level++) {
    const nodes = Math.ceil(children / CHILDREN);
    dispatch(context, levelShader(undefined), {
      bindings: { bounds, tree },
      uniforms: { planes, keyTiles: key.tiles, level, nodes, children },
      groups: Math.ceil((4 * planes * nodes) / THREADS),
    });
    children = nodes;
  }
  return { tree, levels, topTiles: CHILDREN ** levels };
}
