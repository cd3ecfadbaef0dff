import { WgopsError } from '@wgops/core';
import { checkInteger } from '@wgops/core/internal';
import { type Communicator, checkMessages, checkProgram, messageOf, returnedError, Turns } from './communicator.js';

interface Arrival {
  readonly messages: readonly Uint8Array[];
  resolve(received: Uint8Array[]): void;
  reject(error: Error): void;
}

/** Where the ranks of one process wait for each other. */
class Rendezvous {
  private readonly waiting = new Map<number, Arrival>();
  /** Why no more calls can complete. */
  private end: Error | undefined;

  constructor(private readonly size: number) {}

  meet(rank: number, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    return new Promise((resolve, reject) => {
      if (this.end) throw this.end;
      this.waiting.set(rank, { messages, resolve, reject });
      if (this.waiting.size === this.size) this.deliver();
    });
  }

  close(reason: Error): void {
    this.end ??= reason;
    for (const { reject } of this.waiting.values()) reject(this.end);
    this.waiting.clear();
  }

  private deliver(): void {
    const arrivals = Array.from({ length: this.size }, (_, rank) => this.waiting.get(rank) as Arrival);
    // Copies, as a network would make: a sender may reuse its buffers.
    const received = arrivals.map((_, to) => arrivals.map(({ messages }) => new Uint8Array(messages[to])));
    this.waiting.clear();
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
  const failures: unknown[] = [];

  const runRank = async (rank: number): Promise<T | undefined> => {
    const turns = new Turns();
    const allToAll = async (messages: readonly Uint8Array[]): Promise<Uint8Array[]> => {
      checkMessages(messages, ranks);
      return turns.take(() => rendezvous.meet(rank, messages));
    };
    try {
      const result = await program({ rank, size: ranks, allToAll });
      await turns.take(async () => rendezvous.close(returnedError(rank)));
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
