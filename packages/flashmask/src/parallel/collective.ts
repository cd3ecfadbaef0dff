// All that can fail on one rank alone comes before the ranks agree or after their last message, so that an error,
// caught or not, never leaves them out of step.
import type { Context, Scope, Tensor } from '@wgops/core';
import { agree, refuse, type Statement, type Terms } from './agreement.js';
import { membershipOf, trade } from './borrowed-network.js';
import { type Communicator, checkCommunicator } from './communicator.js';
import type { DeviceLink } from './network.js';
import { type Cargo, DeviceTransfer, HostTransfer, type Transfer } from './transfer.js';

/** Runs a collective once those that this rank called before it have ended. */
export function inTurn<T>(communicator: Communicator, collective: () => Promise<T>): Promise<T> {
  const membership = membershipOf(communicator);
  membership.calls++;
  return membership.endpoint.calls.take(collective);
}

/** The terms for the gradient of the call about to be made. Its number tells layers apart, and implies its own terms. */
export function gradientTerms(operator: string, communicator: Communicator): Terms {
  return { 'the call': `the gradient of call ${membershipOf(communicator).calls + 1} (${operator})` };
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
    return inTurn(communicator, () => refuse(communicator, error));
  }
  return run(result);
}

/** One call that all ranks make together. */
export interface Collective extends Pick<Statement, 'terms' | 'details'> {
  readonly operator: string;
  readonly communicator: Communicator;
  readonly context: Context;
}

/** Tensors that are ready to leave. */
interface Shipment {
  readonly transfers: readonly Transfer[];
  /** Trades them. `meanwhile`, which does not throw, is called once they are on their way. */
  send(meanwhile: () => void): Promise<void>;
}

async function throughHost({ operator, communicator }: Collective, cargo: readonly Cargo[]): Promise<Shipment> {
  const transfers = cargo.map((each) => new HostTransfer(operator, each));
  const outgoing = await Promise.all(transfers.map((transfer) => transfer.pack()));
  const send: Shipment['send'] = async (meanwhile) => {
    // The host carries the messages, so the device must have its work first.
    meanwhile();
    for (const [at, transfer] of transfers.entries()) transfer.incoming = await trade(communicator, outgoing[at]);
  };
  return { transfers, send };
}

async function overLink({ operator }: Collective, cargo: readonly Cargo[], link: DeviceLink): Promise<Shipment> {
  const transfers = cargo.map((each) => new DeviceTransfer(operator, each));
  await Promise.all(transfers.map((transfer) => transfer.check()));
  const send: Shipment['send'] = async (meanwhile) => {
    await link.connect();
    const [sent, received] = [transfers.map(({ sent }) => sent), transfers.map(({ received }) => received)];
    link.exchange(sent, received, meanwhile);
  };
  return { transfers, send };
}

/** One trade of tensors within a collective. */
export class Exchange {
  private readonly scope: Scope;
  private readonly packing: Promise<Shipment>;
  private statement!: Statement;
  private transfers: readonly Transfer[] = [];

  /** Calls `load` at once, to compute what is to be sent. If that fails, `trade` tells the others. */
  constructor(
    private readonly call: Collective,
    load: () => Cargo[],
  ) {
    const { communicator, context, terms, details } = call;
    this.scope = context.createScope();
    this.packing = new Promise((resolve) =>
      this.scope.run(() => {
        const { gpu, link } = membershipOf(communicator).endpoint.network.place?.(communicator, context) ?? {};
        this.statement = { terms: { ...terms, 'the transport': link ? 'NCCL' : 'the host' }, details, gpu };
        resolve(link ? overLink(call, load(), link) : throughHost(call, load()));
      }),
    );
    // It may fail long before its turn comes, and must not count as unhandled meanwhile.
    this.packing.catch(() => {});
  }

  /** Agrees, and trades. `meanwhile` queues work for the device to do as the tensors travel. */
  async trade(meanwhile?: () => void): Promise<void> {
    const { operator, communicator, context } = this.call;
    const { transfers, send } = await this.packing.catch((error) => refuse(communicator, error));
    await agree(communicator, operator, this.statement);
    const errors: unknown[] = [];
    await send(() => {
      if (!meanwhile) return;
      try {
        this.scope.run(meanwhile);
        context.flush();
      } catch (error) {
        errors.push(error);
      }
    });
    if (errors.length > 0) throw errors[0];
    this.transfers = transfers;
  }

  /** What has arrived, in tensors of the running scope. */
  unpack(): Tensor[] {
    return this.call.context.scope(() => this.transfers.map((transfer) => transfer.unpack()));
  }

  /** Frees all that `load` and `meanwhile` made. */
  dispose(): void {
    this.scope.dispose();
  }
}

/** A collective of one exchange. It sends tensors along their routes, and gives what arrives. */
export async function deliver(call: Collective, load: () => Cargo[], meanwhile?: () => void): Promise<Tensor[]> {
  const exchange = new Exchange(call, load);
  try {
    await inTurn(call.communicator, () => exchange.trade(meanwhile));
    return exchange.unpack();
  } finally {
    exchange.dispose();
  }
}
