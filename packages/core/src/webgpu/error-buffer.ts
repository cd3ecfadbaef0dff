import type { ErrorInfo } from '../errors.js';
import { COPY_DST, COPY_SRC, MAP_READ, STORAGE } from './flags.js';
import { readMapped } from './staging.js';
import { captureError } from './validation.js';

/** A launch's record: whether it raised a fault, and the two arguments of the first. */
export const RECORD_WORDS = 3;
/** Each submission until the caller yields needs its own, and making one can take the host a millisecond. */
const MAX_IDLE_STAGING = 64;

/** The records of one submission, or why they could not be read. */
export type Records = Promise<Uint32Array | ErrorInfo>;

/**
 * The buffer where the launches of one submission record their faults, side by side. One read back serves them all:
 * a read for each would cost the host several times what the launch does.
 */
export class ErrorBuffer {
  readonly buffer: GPUBuffer;
  private readonly bytes: number;
  /** Staging buffers, all known to be valid. */
  private readonly idle: GPUBuffer[] = [];
  private disposed = false;

  constructor(
    private readonly device: GPUDevice,
    capacity: number,
  ) {
    this.bytes = 4 * RECORD_WORDS * capacity;
    this.buffer = device.createBuffer({ size: this.bytes, usage: STORAGE | COPY_SRC | COPY_DST });
  }

  /** Clears the first `records`, before the launches. */
  open(encoder: GPUCommandEncoder, records: number): void {
    encoder.clearBuffer(this.buffer, 0, 4 * RECORD_WORDS * records);
  }

  /** Copies them out, after the launches. Call the function that it gives right after submitting `encoder`. */
  close(encoder: GPUCommandEncoder, records: number): () => Records {
    const bytes = 4 * RECORD_WORDS * records;
    const staging = this.idle.pop();
    if (!staging) return () => this.readThroughNew(bytes);
    encoder.copyBufferToBuffer(this.buffer, 0, staging, 0, bytes);
    return () => this.read(staging, bytes);
  }

  dispose(): void {
    this.disposed = true;
    for (const buffer of [this.buffer, ...this.idle.splice(0)]) buffer.destroy();
  }

  /** A new buffer may be invalid, so the copy to it is submitted alone. Only the calls with a record can then fail. */
  private async readThroughNew(bytes: number): Records {
    const { device } = this;
    let staging!: GPUBuffer;
    const error = await captureError(device, () => {
      staging = device.createBuffer({ size: this.bytes, usage: MAP_READ | COPY_DST });
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(this.buffer, 0, staging, 0, bytes);
      device.queue.submit([encoder.finish()]);
    });
    return error ?? this.read(staging, bytes);
  }

  private async read(staging: GPUBuffer, bytes: number): Records {
    const words = await readMapped(staging, bytes);
    if (!this.disposed && this.idle.length < MAX_IDLE_STAGING) this.idle.push(staging);
    else staging.destroy();
    return words;
  }
}
