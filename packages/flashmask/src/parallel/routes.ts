// The routes that a plan implies. Each is worked out once for a plan and rank, and lives as long as the plan.

import { argumentError } from '@wgops/core/internal';
import { type CompactMask, Plan } from '@wgops/cp-balance';
import { type Mask, masks } from '@wgops/mask';
import { recordsOf } from '@wgops/mask/kernel';
import type { Communicator } from './communicator.js';
import { Route, type Side } from './route.js';

/** What every function over ranks is told. */
export interface RankOptions {
  /** Which rank holds which tokens. Every rank must pass an equal plan, made for `communicator.size` ranks. */
  readonly plan: Plan;
  /** This rank's link to the others. */
  readonly communicator: Communicator;
}

export function checkPlan(operator: string, { plan, communicator }: RankOptions): void {
  if (!(plan instanceof Plan)) throw argumentError('INVALID_ARGUMENT', operator, 'plan', 'a Plan', plan);
  if (plan.ranks === communicator.size) return;
  throw argumentError(
    'INVALID_ARGUMENT',
    operator,
    'plan.ranks',
    `the communicator's ${communicator.size}`,
    plan.ranks,
  );
}

/** `rows` rows, each listed under the one rank that `rankOf` gives it. */
function partition(ranks: number, rows: number, rankOf: (row: number) => number): Side {
  const byRank = Array.from({ length: ranks }, (): number[] => []);
  for (let row = 0; row < rows; row++) byRank[rankOf(row)].push(row);
  return { rows, byRank };
}

function ownerOf(plan: Plan, token: number): number {
  return plan.owners[Math.floor(token / plan.chunkSize)];
}

function cached<T>(cache: WeakMap<Plan, T[]>, plan: Plan, slot: number, make: () => T): T {
  const known = cache.get(plan) ?? [];
  cache.set(plan, known);
  known[slot] ??= make();
  return known[slot];
}

/** Some of the keys that a rank attends to. They are in the sequence's order, in which a short last chunk moves no tile's edge. */
export interface Keys {
  /** Tells these keys of this rank and plan from any others. */
  readonly name: string;
  /** The token that each key is. */
  readonly keyPositions: Int32Array;
  /** The token that each of the rank's rows is. */
  readonly positions: Int32Array;
  /** Between the rows and the keys. */
  readonly mask: Mask;
}

/** What a rank attends to, and how it gets it. */
export interface Share {
  /** All of the rank's own keys, if it attends to them apart. */
  readonly own?: Keys;
  /** The other keys that it needs. */
  readonly fetched: Keys;
  /** From the rank's own keys to `fetched`. */
  readonly fetch: Route;
  /** From the gradients of `fetched`, and of `own`, to those of the rank's keys. */
  readonly giveBack: Route;
}

/** The columns of `compact` for `tokens`. A token that it lacks is hidden from every row. */
function maskOver({ mask, keyPositions }: CompactMask, tokens: Int32Array): Mask {
  const { queryLength, keyLength, batch, heads } = mask;
  const columns = new Map(Array.from(keyPositions, (token, column) => [token, column]));
  const [all, records] = [recordsOf(mask), new Int32Array(4 * batch * heads * tokens.length)];
  for (let plane = 0, to = 0; plane < batch * heads; plane++) {
    for (const token of tokens) {
      const from = 4 * (plane * keyLength + (columns.get(token) ?? Number.NaN));
      records.set(from >= 0 ? all.subarray(from, from + 4) : [0, queryLength], to);
      to += 4;
    }
  }
  return masks.fromRowIndices(records, [batch, heads, tokens.length, 4], { queryLength });
}

function planShare(plan: Plan, rank: number, overlap: boolean): Share {
  const [compact, positions] = [plan.compactMask(rank), plan.positions(rank)];
  const keysOf = (which: string, keyPositions: Int32Array): Keys => {
    const name = `${which} keys of rank ${rank} in plan ${plan.digest}`;
    return { name, keyPositions, positions, mask: maskOver(compact, keyPositions) };
  };
  const needed = compact.keyPositions.toSorted();
  const remote = needed.filter((token) => ownerOf(plan, token) !== rank);
  const isSplit = overlap && remote.length > 0;
  const fetched = isSplit ? keysOf('remote', remote) : keysOf('all', needed);

  const rows = Array.from(positions.keys());
  const wanted = plan.buckets.map((_, peer) => {
    const chunks = new Set(plan.neededChunks(peer));
    return rows.filter((row) => chunks.has(Math.floor(positions[row] / plan.chunkSize)));
  });
  const { keyPositions } = fetched;
  const keys = partition(plan.ranks, keyPositions.length, (key) => ownerOf(plan, keyPositions[key]));
  const withOwn = (side: Side, own: number[]): Side => ({ rows: side.rows, byRank: side.byRank.with(rank, own) });
  const held = { rows: rows.length, byRank: wanted };
  const fetch = new Route(rank, isSplit ? withOwn(held, []) : held, keys);
  if (!isSplit) return { fetched, fetch, giveBack: fetch.reversed };
  const giveBack = new Route(rank, withOwn(keys, rows), withOwn(held, rows), rows.length);
  return { own: keysOf('own', positions), fetched, fetch, giveBack };
}

const shares = /* @__PURE__ */ new WeakMap<Plan, Share[]>();

/** With `overlap`, a rank that needs others' keys attends to its own apart. The messages are the same either way. */
export function shareOf(plan: Plan, rank: number, overlap: boolean): Share {
  return cached(shares, plan, 2 * rank + Number(overlap), () => planShare(plan, rank, overlap));
}

const balancings = /* @__PURE__ */ new WeakMap<Plan, Route[]>();

/** From a rank's contiguous shard to its rows in the plan. */
export function balancingRoute(plan: Plan, rank: number): Route {
  return cached(balancings, plan, rank, () => {
    const { length, ranks } = plan;
    const [short, longShards] = [Math.floor(length / ranks), length % ranks];
    const startOf = (shard: number): number => shard * short + Math.min(shard, longShards);
    const shardOf = (token: number): number =>
      Math.floor(token < startOf(longShards) ? token / (short + 1) : (token - longShards) / short);
    const positions = plan.positions(rank);
    return new Route(
      rank,
      partition(ranks, startOf(rank + 1) - startOf(rank), (row) => ownerOf(plan, startOf(rank) + row)),
      partition(ranks, positions.length, (row) => shardOf(positions[row])),
    );
  });
}

/** Gives every rank the sum of all ranks' tensors of `rows` rows, with the same bits. */
export function sumRoute({ rank, size }: Communicator, rows: number): Route {
  const side = { rows, byRank: new Array(size).fill(Array.from({ length: rows }, (_, row) => row)) };
  return new Route(rank, side, side);
}
