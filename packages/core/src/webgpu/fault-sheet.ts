import { COPY_DST, COPY_SRC, MAP_READ, STORAGE } from './flags.js';
import type { Problem } from './proof.js';
import { readMapped } from './staging.js';

/** A launch's record: whether it raised a fault, and the two arguments of the first. */
export const RECORD_WORDS = 3;
const LEAST_BYTES = 4096;
const MAX_IDLE_STAGING = 4;

/**
 * The buffer where the launches of one submission record their faults, side by side. One read back serves them all:
 * a read for each would cost the host several times what the launch does.
 */
export class FaultSheet {
  buffer: GPUBuffer | undefined;
  private idleStaging: GPUBuffer[] = [];

  constructor(private readonly device: GPUDevice) {}

  /** Whether the buffer, if there is one, is too short for `records`. It must then be disposed of. */
  isShort(records: number): boolean {
    return this.buffer !== undefined && this.buffer.size < 4 * RECORD_WORDS * records;
  }

  /** Clears the first `records`, before the launches. */
  open(encoder: GPUCommandEncoder, records: number): void {
    const bytes = 4 * RECORD_WORDS * records;
    const size = Math.max(2 * bytes, LEAST_BYTES);
    this.buffer ??= this.device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
    encoder.clearBuffer(this.buffer, 0, bytes);
  }

  /** Copies them out, after the launches. Once the submission is accepted, the function that it gives reads them. */
  close(encoder: GPUCommandEncoder, records: number): () => Promise<Uint32Array | Problem> {
    const sheet = this.buffer as GPUBuffer;
    const bytes = 4 * RECORD_WORDS * records;
    const staging =
      this.idleStaging.pop() ?? this.device.createBuffer({ size: sheet.size, usage: MAP_READ | COPY_DST });
    encoder.copyBufferToBuffer(sheet, 0, staging, 0, bytes);
    return async () => {
      const words = await readMapped(staging, bytes);
      if (this.buffer === sheet && this.idleStaging.length < MAX_IDLE_STAGING) this.idleStaging.push(staging);
      else staging.destroy();
      return words;
    };
  }

  dispose(): void {
    for (const buffer of [this.buffer, ...this.idleStaging.splice(0)]) buffer?.destroy();
    this.buffer = undefined;
  }
}
