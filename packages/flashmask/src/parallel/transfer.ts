// A message is the bits of a tensor `[outer, rows, inner]`, with the rows that the route lists for its receiver.
import { type BitsOf, type DType, reshape, type Shape, type Tensor, WgopsError } from '@wgops/core';
import { elementBytes, isHalf } from '@wgops/core/internal';
import type { Route } from './route.js';
import { sumRows } from './sum-rows.js';

/** A tensor to send along a route. */
export interface Cargo {
  readonly x: Tensor;
  /** The axis of `x` whose entries are the route's rows. */
  readonly axis: number;
  readonly route: Route;
  /** What to round the result to, if not the dtype of `x`. */
  readonly dtype?: DType;
}

const product = (shape: Shape): number => shape.reduce((size, length) => size * length, 1);

/** Joins byte arrays. A lone one is not copied. */
function concatenate(parts: readonly Uint8Array[]): Uint8Array {
  if (parts.length === 1) return parts[0];
  const bytes = new Uint8Array(parts.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const part of parts) {
    bytes.set(part, at);
    at += part.length;
  }
  return bytes;
}

/** One tensor on its way: from the device into messages, and from messages back. Its tensors need a running scope. */
export class Transfer {
  private readonly held: Tensor<DType, 3>;
  private readonly rowBytes: number;

  constructor(
    private readonly operator: string,
    private readonly cargo: Cargo,
  ) {
    const { x, axis } = cargo;
    const inner = product(x.shape.slice(axis + 1));
    this.held = reshape(x, [product(x.shape.slice(0, axis)), x.shape[axis], inner]);
    this.rowBytes = inner * elementBytes(x.dtype);
  }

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

  /** The route's output, given the message from each rank. */
  unpack(messages: readonly Uint8Array[]): Tensor {
    const { operator, held, rowBytes } = this;
    const { x, axis, route, dtype = x.dtype } = this.cargo;
    const [outer, , inner] = held.shape;
    const planes = route.incoming.map((rows, peer) => {
      const [expected, actual] = [outer * rows * rowBytes, messages[peer]?.length];
      if (actual === expected) return this.planesOf(messages[peer], rows);
      throw new WgopsError('COMMUNICATION', operator, `rank ${peer} was to send ${expected} bytes, and ${actual} came`);
    });
    const parts = Array.from({ length: outer }, (_, at) => planes.map((ofPeer) => ofPeer[at])).flat();
    // The empty part forces a copy, and so a buffer that is aligned and holds nothing else.
    const { buffer } = concatenate([...parts, new Uint8Array(0)]);
    const bits = new (isHalf(x.dtype) ? Uint16Array : Uint32Array)(buffer as ArrayBuffer) as BitsOf<DType>;
    const rows = route.incoming.reduce((total, count) => total + count);
    return x.context.scope(() => {
      const received = x.context.tensorFromBits(bits, [outer, rows, inner], x.dtype);
      return reshape(
        sumRows(operator, held, received, route.unpackTable, dtype),
        x.shape.with(axis, route.output.rows),
      );
    });
  }

  /** Cuts the bits of `[outer, rows, inner]` along the first axis. */
  private planesOf(bytes: Uint8Array, rows: number): Uint8Array[] {
    const length = rows * this.rowBytes;
    return Array.from({ length: this.held.shape[0] }, (_, at) => bytes.subarray(at * length, (at + 1) * length));
  }
}
