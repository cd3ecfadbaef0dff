// A tensor is seen as `[outer, rows, inner]`, and a message has the rows that the route lists for its receiver.
import { type BitsOf, type DType, reshape, type Tensor, WgopsError } from '@wgops/core';
import { elementBytes, isHalf, permuteAxes, sizeOf } from '@wgops/core/internal';
import { concatenate } from './communicator.js';
import type { DeviceMessages } from './network.js';
import type { Route } from './route.js';
import { gatherTable, sumRows } from './sum-rows.js';

/** A tensor to send along a route. */
export interface Cargo {
  readonly x: Tensor;
  /** The axis of `x` whose entries are the route's rows. */
  readonly axis: number;
  readonly route: Route;
  /** What to round the result to, if not the dtype of `x`. */
  readonly dtype?: DType;
  /** The tensor with this rank's own terms, if that is not `x`. It is asked for only once the rest has been sent. */
  kept?(): Tensor;
}

const totalOf = (counts: readonly number[]): number => counts.reduce((total, count) => total + count);

/** One tensor on its way. Constructing it queues all that the sender must compute. Its tensors need a running scope. */
export abstract class Transfer {
  protected readonly held: Tensor<DType, 3>;
  protected readonly rowBytes: number;

  constructor(
    protected readonly operator: string,
    protected readonly cargo: Cargo,
  ) {
    this.held = this.asRows(cargo.x);
    this.rowBytes = this.held.shape[2] * elementBytes(cargo.x.dtype);
  }

  /** The route's output, once the messages have come. */
  unpack(): Tensor {
    const { x, axis, route, kept, dtype = x.dtype } = this.cargo;
    return x.context.scope(() => {
      const held = kept ? this.asRows(kept()) : this.held;
      const sums = sumRows(this.operator, held, this.arrivals(), route.unpackTable, dtype);
      return reshape(sums, x.shape.with(axis, route.output.rows));
    });
  }

  /** What has come from all ranks, as `[outer, rows, inner]`. */
  protected abstract arrivals(): Tensor;

  private asRows(x: Tensor): Tensor<DType, 3> {
    const { axis } = this.cargo;
    return reshape(x, [sizeOf(x.shape.slice(0, axis)), x.shape[axis], sizeOf(x.shape.slice(axis + 1))]);
  }
}

/** Through host memory. A message is the bits of `[outer, rows, inner]`. */
export class HostTransfer extends Transfer {
  /** The message from each rank. */
  incoming: readonly Uint8Array[] = [];

  /** The message for each rank. All work on the device is queued before it first waits. */
  async pack(): Promise<Uint8Array[]> {
    const { held, rowBytes } = this;
    const { packTable, outgoing } = this.cargo.route;
    const packed = sumRows(this.operator, held, held, packTable, held.dtype);
    const reading = packed.size > 0 ? packed.readBits() : new Uint32Array(0);
    packed.dispose();
    const bits = await reading;
    const planes = this.planesOf(new Uint8Array(bits.buffer, bits.byteOffset, bits.byteLength), packed.shape[1]);
    return outgoing.map((spans) =>
      concatenate(
        planes.flatMap((plane) =>
          spans.map(({ start, length }) => plane.subarray(start * rowBytes, (start + length) * rowBytes)),
        ),
      ),
    );
  }

  protected arrivals(): Tensor {
    const { operator, held, rowBytes, incoming: messages } = this;
    const { route } = this.cargo;
    const [outer, , inner] = held.shape;
    const planes = route.incoming.map((rows, peer) => {
      const [expected, actual] = [outer * rows * rowBytes, messages[peer]?.length];
      if (actual === expected) return this.planesOf(messages[peer], rows);
      throw new WgopsError('COMMUNICATION', operator, `rank ${peer} was to send ${expected} bytes, and ${actual} came`);
    });
    const parts = Array.from({ length: outer }, (_, at) => planes.map((ofPeer) => ofPeer[at])).flat();
    // The empty part forces a copy, and so a buffer that is aligned and holds nothing else.
    const { buffer } = concatenate([...parts, new Uint8Array(0)]);
    const bits = new (isHalf(held.dtype) ? Uint16Array : Uint32Array)(buffer as ArrayBuffer) as BitsOf<DType>;
    return held.context.tensorFromBits(bits, [outer, totalOf(route.incoming), inner], held.dtype);
  }

  /** Cuts the bits of `[outer, rows, inner]` along the first axis. */
  private planesOf(bytes: Uint8Array, rows: number): Uint8Array[] {
    const length = rows * this.rowBytes;
    return Array.from({ length: this.held.shape[0] }, (_, at) => bytes.subarray(at * length, (at + 1) * length));
  }
}

/** From device to device. A message is `[rows, outer, inner]`, so that each rank's is one run of bytes. */
export class DeviceTransfer extends Transfer {
  readonly sent: DeviceMessages;
  readonly received: DeviceMessages;

  constructor(operator: string, cargo: Cargo) {
    super(operator, cargo);
    const { held, rowBytes } = this;
    const { context, dtype } = held;
    const { messageTable, sent, incoming } = cargo.route;
    const [outer, , inner] = held.shape;
    const lengthsOf = (counts: readonly number[]): number[] => counts.map((rows) => rows * outer * rowBytes);
    const packed = context.scope(() => this.swapAxes(sumRows(operator, held, held, messageTable, dtype)));
    this.sent = { tensor: packed, lengths: lengthsOf(sent) };
    this.received = { tensor: context.zeros([totalOf(incoming), outer, inner], dtype), lengths: lengthsOf(incoming) };
  }

  /** Rejects if a fault went into what is to be sent. An empty tensor inherits that, and reading it waits for no more. */
  async check(): Promise<void> {
    const { held } = this;
    await sumRows(this.operator, held, held, gatherTable([]), held.dtype).readBits();
  }

  protected arrivals(): Tensor {
    return this.swapAxes(this.received.tensor);
  }

  private swapAxes(x: Tensor): Tensor {
    const [a, b, inner] = x.shape;
    return a <= 1 || b <= 1 ? reshape(x, [b, a, inner]) : permuteAxes(x, { axes: [1, 0, 2], caller: this.operator });
  }
}
