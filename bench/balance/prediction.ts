// A model of attention on many GPUs, from one rank's measured times and every rank's load and bytes.
//
// A pass takes as long as its slowest rank. A rank computes, packs and unpacks, and waits for whatever part of its transfer
// outlasts the attention to its own keys. A transfer takes as long as the busiest direction of its two links.
import type { Plan } from '@wgops/cp-balance';
import { sum } from '../harness/numbers.js';
import type { Figures } from '../harness/results.js';

export const RANKS_PER_HOST = 8;

/** A GPU's GB/s each way: NVLink with 400 Gb/s InfiniBand; the same with 100 Gb/s Ethernet; and PCIe 4 with that. */
export const LINKS = {
  infiniband: { inside: 300, between: 50 },
  ethernet: { inside: 300, between: 12.5 },
  pcie: { inside: 20, between: 12.5 },
} as const;

/** What a plan asks of one rank. */
export interface Demand {
  readonly load: number;
  /** The share of its visible scores that have its own keys. */
  readonly ownShare: number;
  /** The keys that cross each link, in its busier direction. */
  readonly inside: number;
  readonly between: number;
}

/** For a plan of causal documents of these lengths. */
export function demandsOf(plan: Plan, documents: readonly number[]): Demand[] {
  const { ranks, owners, chunkSize } = plan;
  const [own, all] = [0, 1].map(() => new Float64Array(ranks));
  let token = 0;
  for (const length of documents) {
    const held = new Float64Array(ranks);
    for (let seen = 1; seen <= length; seen++, token++) {
      const rank = owners[Math.floor(token / chunkSize)];
      own[rank] += ++held[rank];
      all[rank] += seen;
    }
  }
  const { sent, sentCrossMachine, received, receivedCrossMachine } = plan.traffic();
  return plan.loads.map((load, rank) => ({
    load,
    ownShare: own[rank] / all[rank],
    inside: Math.max(sent[rank] - sentCrossMachine[rank], received[rank] - receivedCrossMachine[rank]),
    between: Math.max(sentCrossMachine[rank], receivedCrossMachine[rank]),
  }));
}

/**
 * For each kind of links, the efficiency with overlap and without: the time of a perfect split with no traffic, over the
 * predicted one. `times` are the milliseconds of a rank whose load is `load`. A key has `keyBytes` in the forward, and twice
 * that in the backward.
 */
export function predict(demands: readonly Demand[], times: Figures, load: number, keyBytes: number): Figures {
  const meanLoad = sum(demands.map((demand) => demand.load)) / demands.length;
  const ideal = ((times.wholeForward + times.wholeBackward) * meanLoad) / load;
  const efficiency = (speeds: (typeof LINKS)[keyof typeof LINKS], overlaps: boolean): number => {
    const slowest = (pass: string, bytes: number): number =>
      Math.max(
        ...demands.map((demand) => {
          const timeOf = (how: string): number => (times[`${how}${pass}`] * demand.load) / load;
          const transfer = (bytes * Math.max(demand.inside / speeds.inside, demand.between / speeds.between)) / 1e6;
          const isSplit = overlaps && demand.ownShare < 1;
          const hidden = isSplit ? demand.ownShare * timeOf('whole') : 0;
          return timeOf(isSplit ? 'split' : 'whole') + times[`routing${pass}`] + Math.max(0, transfer - hidden);
        }),
      );
    return ideal / (slowest('Forward', keyBytes) + slowest('Backward', 2 * keyBytes));
  };
  return Object.fromEntries(
    Object.entries(LINKS).flatMap(([name, speeds]) => [
      [`${name}Overlapped`, efficiency(speeds, true)],
      [`${name}Serial`, efficiency(speeds, false)],
    ]),
  );
}
