import { WgopsError } from '@wgops/core';
import { checkInteger } from '@wgops/core/internal';
import { type Communicator, checkProgram, messageOf, returnedError } from './communicator.js';
import { communicatorOf, deadlockError, Endpoint, everyone, type Group } from './network.js';

interface Arrival {
  readonly group: Group;
  readonly messages: readonly Uint8Array[];
  resolve(received: Uint8Array[]): void;
  reject(error: Error): void;
}

/** Where the ranks of one process wait for each other. */
class Rendezvous {
  private readonly waiting = new Map<number, Arrival>();
  private readonly returned = new Set<number>();
  /** Why no more calls can complete. */
  private end: Error | undefined;

  constructor(private readonly size: number) {}

  meet(rank: number, group: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    return new Promise((resolve, reject) => {
      if (this.end) throw this.end;
      this.waiting.set(rank, { group, messages, resolve, reject });
      if (group.members.every((member) => this.waiting.get(member)?.group.id === group.id)) this.deliver(group);
      this.checkWaits([group]);
    });
  }

  leave(rank: number): void {
    this.returned.add(rank);
    this.checkWaits([...this.waiting.values()].map(({ group }) => group));
  }

  close(reason: Error): void {
    this.end ??= reason;
    for (const { reject } of this.waiting.values()) reject(this.end);
    this.waiting.clear();
  }

  /** Ends the job if one of these groups waits for a rank that has returned, or if every other rank waits too. */
  private checkWaits(groups: readonly Group[]): void {
    const { waiting, returned } = this;
    const gone = groups.flatMap(({ members }) => members.find((member) => returned.has(member)) ?? []);
    if (gone.length > 0) this.close(returnedError(gone[0]));
    else if (waiting.size > 0 && waiting.size + returned.size === this.size) this.close(deadlockError());
  }

  private deliver({ members }: Group): void {
    const arrivals = members.map((member) => this.waiting.get(member) as Arrival);
    // Copies, as a network would make: a sender may reuse its buffers.
    const received = arrivals.map((_, to) => arrivals.map(({ messages }) => new Uint8Array(messages[to])));
    for (const member of members) this.waiting.delete(member);
    for (const [rank, { resolve }] of arrivals.entries()) resolve(received[rank]);
  }
}

/**
 * Runs `program` once for each of `ranks` ranks in this process, interleaved, and gives their results in rank order.
 * The ranks may share one context. When a rank fails or returns, the calls that wait for it reject; once all ranks
 * have ended, the first failure is thrown.
 */
export async function runInProcess<T>(
  ranks: number,
  program: (communicator: Communicator) => T | Promise<T>,
): Promise<T[]> {
  checkInteger('runInProcess', 'ranks', ranks, 1, 2 ** 16);
  checkProgram('runInProcess', program);
  const rendezvous = new Rendezvous(ranks);
  const world = everyone(ranks);
  const failures: unknown[] = [];

  const runRank = async (rank: number): Promise<T | undefined> => {
    const endpoint = new Endpoint({ trade: (group, messages) => rendezvous.meet(rank, group, messages) });
    try {
      const result = await program(communicatorOf(endpoint, world, rank));
      await endpoint.trades.take(async () => rendezvous.leave(rank));
      return result;
    } catch (cause) {
      failures.push(cause);
      rendezvous.close(
        new WgopsError('COMMUNICATION', 'allToAll', `rank ${rank} failed: ${messageOf(cause)}`, { cause }),
      );
      return undefined;
    }
  };

  const results = await Promise.all(Array.from({ length: ranks }, (_, rank) => runRank(rank)));
  if (failures.length > 0) throw failures[0];
  return results as T[];
}
