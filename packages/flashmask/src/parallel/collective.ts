// All that can fail on one rank alone comes before the ranks agree or after their last message, so that an error,
// caught or not, never leaves them out of step.
import type { Context, Tensor } from '@wgops/core';
import { agree, type Terms } from './agreement.js';
import { type Communicator, checkCommunicator, messageOf, Turns } from './communicator.js';
import { type Cargo, Transfer } from './transfer.js';

const turnsByCommunicator = /* @__PURE__ */ new WeakMap<Communicator, Turns>();

/** A call is several trades with waits for the device between them, so concurrent ones would mix in any order. */
function turnsOf(communicator: Communicator): Turns {
  const turns = turnsByCommunicator.get(communicator) ?? new Turns();
  turnsByCommunicator.set(communicator, turns);
  return turns;
}

/** The terms for the gradient of the call about to be made. Its number tells layers apart, and implies its own terms. */
export function gradientTerms(operator: string, communicator: Communicator): Terms {
  return { 'the call': `the gradient of call ${turnsOf(communicator).count + 1} (${operator})` };
}

/** Tells the other ranks that this one met `error`, then throws it. */
async function refuse(communicator: Communicator, operator: string, error: unknown): Promise<never> {
  // The agreement is bound to fail, and this rank's own error says more.
  await agree(communicator, operator, { refusal: messageOf(error) }).catch(() => {});
  throw error;
}

/** Calls `check` and then `run`. If `check` throws, the other ranks' calls reject too, where they would have waited. */
export async function checked<Checked, Result>(
  operator: string,
  communicator: unknown,
  check: () => Checked,
  run: (checked: Checked) => Promise<Result>,
): Promise<Result> {
  checkCommunicator(operator, communicator);
  let result: Checked;
  try {
    result = check();
  } catch (error) {
    return turnsOf(communicator).take(() => refuse(communicator, operator, error));
  }
  return run(result);
}

/** One call that all ranks make together. */
export interface Collective {
  readonly operator: string;
  readonly communicator: Communicator;
  readonly context: Context;
  readonly terms: Terms;
  /** Computes what is to be sent. It is called at once, and what it makes is freed when the call ends. */
  load(): Cargo[];
}

/** Sends tensors along their routes, and gives what arrives. */
export function deliver({ operator, communicator, context, terms, load }: Collective): Promise<Tensor[]> {
  return context.scopeAsync(() => {
    let transfers: Transfer[] = [];
    const packing = new Promise<Uint8Array[][]>((resolve) => {
      transfers = load().map((cargo) => new Transfer(operator, cargo));
      resolve(Promise.all(transfers.map((transfer) => transfer.pack())));
    });
    // It may fail long before its turn comes, and must not count as unhandled meanwhile.
    packing.catch(() => {});
    return turnsOf(communicator).take(async () => {
      const outgoing = await packing.catch((error) => refuse(communicator, operator, error));
      await agree(communicator, operator, { terms });
      const incoming: Uint8Array[][] = [];
      for (const messages of outgoing) incoming.push(await communicator.allToAll(messages));
      return context.scope(() => transfers.map((transfer, at) => transfer.unpack(incoming[at])));
    });
  });
}
