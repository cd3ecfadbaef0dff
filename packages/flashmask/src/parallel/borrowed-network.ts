// Groups on a user's communicator, whose one method needs every rank. They share its calls, in rounds: a rank sends its
// messages in the first round of its call, and then takes part with nothing to say until its group's have all come.
import { WgopsError } from '@wgops/core';
import { type Communicator, concatenate } from './communicator.js';
import {
  deadlockError,
  Endpoint,
  everyone,
  type Group,
  type Membership,
  memberships,
  type Network,
} from './network.js';

/** A frame starts with one of these and its group's id, as two 32-bit words. */
const KINDS = { waiting: 0x77676f00, forOthers: 0x77676f01, message: 0x77676f02 };
const HEADER_BYTES = 8;

function frame(kind: number, id: number, message: Uint8Array = new Uint8Array(0)): Uint8Array {
  return concatenate([new Uint8Array(Uint32Array.of(kind, id).buffer), message]);
}

function headerOf(bytes: Uint8Array, sender: number): Uint32Array {
  const header = new Uint32Array(HEADER_BYTES / 4);
  new Uint8Array(header.buffer).set(bytes.subarray(0, HEADER_BYTES));
  if (Object.values(KINDS).includes(header[0])) return header;
  const detail = `rank ${sender} called allToAll on the communicator that was split, while a group was using it`;
  throw new WgopsError('COMMUNICATION', 'allToAll', detail);
}

export class BorrowedNetwork implements Network {
  /** Until then all ranks are in every call, and messages need no frames. */
  isSplit = false;
  /** By sender, what has come for a call that is not complete. A sender waits in that call, so it has one at most. */
  private readonly inbox = new Map<number, { id: number; message: Uint8Array }>();

  constructor(private readonly communicator: Communicator) {}

  async trade({ id, members }: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    const { communicator, inbox } = this;
    if (!this.isSplit) return communicator.allToAll(messages);
    const frames = new Array(communicator.size).fill(frame(KINDS.forOthers, id));
    for (const [at, member] of members.entries()) frames[member] = frame(KINDS.message, id, messages[at]);
    await this.round(frames);
    while (!members.every((member) => inbox.get(member)?.id === id)) {
      await this.round(new Array(communicator.size).fill(frame(KINDS.waiting, id)));
    }
    const received = members.map((member) => inbox.get(member)?.message as Uint8Array);
    for (const member of members) inbox.delete(member);
    return received;
  }

  private async round(frames: readonly Uint8Array[]): Promise<void> {
    const incoming = await this.communicator.allToAll(frames);
    const headers = incoming.map(headerOf);
    if (headers.every(([kind]) => kind === KINDS.waiting)) {
      this.inbox.clear();
      throw deadlockError();
    }
    for (const [sender, [kind, id]] of headers.entries()) {
      if (kind === KINDS.message) this.inbox.set(sender, { id, message: incoming[sender].subarray(HEADER_BYTES) });
    }
  }
}

/** A user's communicator gets its network at its first call. */
export function membershipOf(communicator: Communicator): Membership {
  const membership = memberships.get(communicator) ?? {
    endpoint: new Endpoint(new BorrowedNetwork(communicator)),
    group: everyone(communicator.size),
    calls: 0,
  };
  memberships.set(communicator, membership);
  return membership;
}

/** The `allToAll` that collectives make. */
export function trade(communicator: Communicator, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
  const { endpoint, group } = membershipOf(communicator);
  return endpoint.trade(group, messages);
}
