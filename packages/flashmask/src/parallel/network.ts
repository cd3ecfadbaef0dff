// What lies under the communicators of one rank: the first, and every group that is split from it.
import { type Context, type Tensor, WgopsError } from '@wgops/core';
import { type Communicator, checkMessages, Turns } from './communicator.js';

/** Some of a network's ranks. No rank is in two groups with the same `id`. */
export interface Group {
  readonly id: number;
  /** The network's number for each of the group's ranks. */
  readonly members: readonly number[];
}

/** A tensor whose bytes are the messages to, or from, the group's ranks, end to end. */
export interface DeviceMessages {
  readonly tensor: Tensor;
  readonly lengths: readonly number[];
}

/** Moves tensors between the devices of a group's ranks, past the host. */
export interface DeviceLink {
  /** Every rank calls it once they have agreed on a call. */
  connect(): Promise<void>;
  /** Queues a trade. The work that `meanwhile` queues runs beside it, and all later work after it. */
  exchange(sent: readonly DeviceMessages[], received: readonly DeviceMessages[], meanwhile: () => void): void;
}

/** Where a rank's tensors are, as far as its network cares. */
export interface Placement {
  /** A GPU that no other rank may have. */
  readonly gpu?: string;
  /** Without one, tensors travel as messages. */
  readonly link?: DeviceLink;
}

/** One rank's end of a transport. */
export interface Network {
  /** `allToAll` within a group. A rank makes one such call at a time. */
  trade(group: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]>;
  /** Throws if the context's tensors cannot travel. */
  place?(communicator: Communicator, context: Context): Placement;
}

/** What all of a rank's communicators on one network share. */
export class Endpoint {
  /** A collective is several trades with waits between them, so concurrent ones would mix in any order. */
  readonly calls: Turns = new Turns();
  readonly trades: Turns = new Turns();
  /** Above the id of every group that this rank is in. */
  nextId = 1;

  constructor(readonly network: Network) {}

  async trade(group: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    checkMessages(messages, group.members.length);
    return this.trades.take(() => this.network.trade(group, messages));
  }
}

/** A communicator's place on its network. */
export interface Membership {
  readonly endpoint: Endpoint;
  readonly group: Group;
  /** How many collectives have been called on it. */
  calls: number;
}

export const memberships: WeakMap<Communicator, Membership> = /* @__PURE__ */ new WeakMap();

export function everyone(size: number): Group {
  return { id: 0, members: Array.from({ length: size }, (_, rank) => rank) };
}

export function communicatorOf(endpoint: Endpoint, group: Group, rank: number): Communicator {
  const allToAll: Communicator['allToAll'] = (messages) => endpoint.trade(group, messages);
  const communicator = { rank, size: group.members.length, allToAll };
  memberships.set(communicator, { endpoint, group, calls: 0 });
  return communicator;
}

/** The error for ranks that wait for each other in different groups. */
export function deadlockError(): WgopsError {
  const detail = 'ranks are waiting for each other in different groups; all must make their calls in the same order';
  return new WgopsError('COMMUNICATION', 'allToAll', detail);
}
