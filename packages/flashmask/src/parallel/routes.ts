// The routes that a plan implies. Each is worked out once for a plan and rank, and lives as long as the plan.

import { argumentError } from '@wgops/core/internal';
import { Plan } from '@wgops/cp-balance';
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

function cached<T>(cache: WeakMap<Plan, T[]>, plan: Plan, rank: number, make: () => T): T {
  const known = cache.get(plan) ?? [];
  cache.set(plan, known);
  known[rank] ??= make();
  return known[rank];
}

/** What a rank attends to, and how it gets it. */
export interface Share {
  /** Between the rank's rows and the keys that it needs. */
  readonly mask: Mask;
  /** The token that each of those keys is. */
  readonly keyPositions: Int32Array;
  /** The token that each of the rank's rows is. */
  readonly positions: Int32Array;
  /** From the rank's own keys to those that it needs. */
  readonly fetch: Route;
}

/** The plan's compact mask with its keys in the sequence's order, in which a short last chunk moves no tile's edge. */
function inOrder(plan: Plan, rank: number): Pick<Share, 'mask' | 'keyPositions'> {
  const { mask, keyPositions: tokens } = plan.compactMask(rank);
  const order = Int32Array.from(tokens.keys()).sort((a, b) => tokens[a] - tokens[b]);
  const records = recordsOf(mask).map((_, at, all) => {
    const key = (at >> 2) % order.length;
    return all[at + 4 * (order[key] - key)];
  });
  return {
    mask: masks.fromRowIndices(records, mask.shape, { queryLength: mask.queryLength }),
    keyPositions: order.map((key) => tokens[key]),
  };
}

const shares = /* @__PURE__ */ new WeakMap<Plan, Share[]>();

export function shareOf(plan: Plan, rank: number): Share {
  return cached(shares, plan, rank, () => {
    const [{ mask, keyPositions }, positions] = [inOrder(plan, rank), plan.positions(rank)];
    const rows = Array.from(positions.keys());
    const byRank = plan.buckets.map((_, peer) => {
      const needed = new Set(plan.neededChunks(peer));
      return rows.filter((row) => needed.has(Math.floor(positions[row] / plan.chunkSize)));
    });
    const keys = partition(plan.ranks, keyPositions.length, (key) => ownerOf(plan, keyPositions[key]));
    return { mask, keyPositions, positions, fetch: new Route(rank, { rows: rows.length, byRank }, keys) };
  });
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
