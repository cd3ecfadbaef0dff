import { checkInteger } from '@wgops/core/internal';
import { agree } from './agreement.js';
import { BorrowedNetwork, membershipOf } from './borrowed-network.js';
import { checked, inTurn } from './collective.js';
import type { Communicator } from './communicator.js';
import { communicatorOf } from './network.js';

const NAME = 'splitCommunicator';

/**
 * Divides the ranks into groups, as `MPI_Comm_split` does, and gives this rank's. Every rank must call it. A group is a
 * communicator like any other, and lasts as long as the one that it came from.
 *
 * @param color Ranks that pass the same integer form a group.
 * @param key Orders the ranks within a group. With equal keys, as by default, they keep their order.
 *
 * @example
 * ```ts
 * await runInProcess(4, async (communicator) => {
 *   const pair = await splitCommunicator(communicator, communicator.rank % 2);
 *   console.log(pair.size); // 2
 * });
 * ```
 */
export function splitCommunicator(communicator: Communicator, color: number, key: number = 0): Promise<Communicator> {
  const check = (): void => {
    checkInteger(NAME, 'color', color, 0);
    checkInteger(NAME, 'key', key, Number.MIN_SAFE_INTEGER);
  };
  const split = async (): Promise<Communicator> => {
    const { endpoint, group } = membershipOf(communicator);
    const offer = { color, key, id: endpoint.nextId };
    const offers = await agree(communicator, NAME, { terms: { 'the call': NAME }, offer });
    const id = offers.reduce((most, { id }) => Math.max(most, id), 0);
    const ranks = [...offers.keys()].filter((rank) => offers[rank].color === color);
    ranks.sort((a, b) => offers[a].key - offers[b].key);
    endpoint.nextId = id + 1;
    if (endpoint.network instanceof BorrowedNetwork) endpoint.network.isSplit = true;
    const members = ranks.map((rank) => group.members[rank]);
    return communicatorOf(endpoint, { id, members }, ranks.indexOf(communicator.rank));
  };
  return checked(NAME, communicator, check, () => inTurn(communicator, split));
}
