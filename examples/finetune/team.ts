// How ranks share a step. They form replicas, which take different packs (data parallelism), and the ranks of one replica
// split each pack's tokens (context parallelism). Every rank has the whole model.
import { stopGradient, type Tensor } from '@wgops/core';
import { add, sub } from '@wgops/elementwise';
import { flashmaskAttention } from '@wgops/flashmask';
import { planBalance } from '@wgops/flashmask/cp-balance';
import { allReduce, type Communicator, contextParallelAttention, splitCommunicator } from '@wgops/flashmask/parallel';
import type { Attend } from '../llm/decoder.js';
import type { Float } from '../llm/weights.js';
import type { Batch, Pack } from './packing.js';

/** This rank's tokens of a batch and their targets, and the attention that reaches the others'. */
export interface Shard extends Omit<Batch, 'mask'> {
  readonly attend: Attend<Float | Promise<Float>>;
}

export interface Team {
  readonly rank: number;
  readonly replicas: number;
  /** Whether this is the first rank of its replica. */
  readonly leadsReplica: boolean;
  /** This replica's part of a step. */
  ownPacks(packs: readonly Pack[]): readonly Pack[];
  shard(batch: Batch): Shard;
  /** The sum over all ranks. */
  sum<T>(tree: T): Promise<T>;
  /** The sum over this replica's ranks. Each gets the gradient of its own term. */
  sumInReplica(term: Tensor<'f32'>): Promise<Tensor<'f32'>>;
  /** Waits for all ranks, and throws unless they give the same text. */
  agree(what: string, text: string): Promise<void>;
}

export const ALONE: Team = {
  rank: 0,
  replicas: 1,
  leadsReplica: true,
  ownPacks: (packs) => packs,
  shard: ({ mask, ...batch }) => ({
    ...batch,
    attend: (q, k, v, options) => flashmaskAttention(q, k, v, { ...options, mask }),
  }),
  sum: async (tree) => tree,
  sumInReplica: async (term) => term,
  agree: async () => {},
};

function shardOf(batch: Batch, communicator: Communicator): Shard {
  const plan = planBalance(batch.mask, { ranks: communicator.size });
  const own = plan.positions(communicator.rank);
  const rowOf = new Int32Array(batch.tokens.length).fill(-1);
  for (const [row, token] of own.entries()) rowOf[token] = row;
  const targets = Int32Array.from(batch.rows.keys()).filter((target) => rowOf[batch.rows[target]] >= 0);
  return {
    samples: batch.samples,
    tokens: own.map((token) => batch.tokens[token]),
    positions: own.map((token) => batch.positions[token]),
    rows: targets.map((target) => rowOf[batch.rows[target]]),
    labels: targets.map((target) => batch.labels[target]),
    owners: targets.map((target) => batch.owners[target]),
    signs: Float32Array.from(targets, (target) => batch.signs[target]),
    attend: (q, k, v, options) => contextParallelAttention(q, k, v, { ...options, plan, communicator }),
  };
}

/** Consecutive ranks form a replica of `replicaSize`, since they are the likeliest to share a host. */
export async function joinTeam(world: Communicator, replicaSize: number): Promise<Team> {
  const { rank, size } = world;
  if (size % replicaSize !== 0) throw new Error(`--context-parallel must divide the ${size} ranks, got ${replicaSize}`);
  const [replica, replicas] = [Math.floor(rank / replicaSize), size / replicaSize];
  const communicator = await splitCommunicator(world, replica);
  const inReplica: Partial<Team> = {
    shard: (batch) => shardOf(batch, communicator),
    async sumInReplica(term): Promise<Tensor<'f32'>> {
      const constant = stopGradient(term);
      return add(await allReduce(constant, { communicator }), sub(term, constant));
    },
  };
  return {
    ...ALONE,
    ...(replicaSize > 1 && inReplica),
    rank,
    replicas,
    leadsReplica: communicator.rank === 0,
    ownPacks: (packs) => packs.filter((_, at) => at % replicas === replica),
    sum: (tree) => allReduce(tree, { communicator: world }),
    async agree(what, text): Promise<void> {
      const texts = await world.allToAll(new Array(size).fill(Buffer.from(text)));
      const other = texts.findIndex((bytes) => Buffer.from(bytes).toString() !== text);
      if (other >= 0)
        throw new Error(`ranks ${rank} and ${other} differ in ${what}: ${text} and ${Buffer.from(texts[other])}`);
    },
  };
}
