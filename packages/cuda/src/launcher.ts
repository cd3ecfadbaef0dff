import { alignedBlock } from './native.js';
import type { Stream } from './stream.js';

/** Every parameter starts on a multiple of this, which suits a tensor map. */
const ALIGNMENT = 64;
/** Entries that lead to zeros, so that the driver finds something for a parameter that was not declared. */
const SPARE_ENTRIES = 16;

/** What a launcher launches. */
export interface LoadedFunction {
  readonly label: string;
  readonly handle: bigint;
  readonly threads: number;
  /** Dynamic shared memory. */
  readonly sharedBytes: number;
}

/**
 * A kernel with host memory for its arguments, which starts with the table of their addresses. The driver copies them
 * during the call, so the same memory serves every launch, and a launch is one call that allocates nothing.
 */
export class Launcher {
  /** Where each parameter is, in bytes. */
  readonly offsets: readonly number[];
  readonly bytes: Uint8Array;
  readonly view: DataView;
  private readonly table: bigint;

  /** @param sizes Of each parameter, in bytes. */
  constructor(
    private readonly stream: Stream,
    private readonly loaded: LoadedFunction,
    sizes: readonly number[],
  ) {
    const entries = sizes.length + SPARE_ENTRIES;
    let end = 0;
    const [, ...offsets] = [8 * entries, ...sizes, ALIGNMENT].map((size) => {
      const start = end;
      end += Math.ceil(size / ALIGNMENT) * ALIGNMENT;
      return start;
    });
    const { bytes, address } = alignedBlock(end, ALIGNMENT);
    this.offsets = offsets;
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, end);
    this.table = address;
    for (let at = 0; at < entries; at++) {
      this.view.setBigUint64(8 * at, address + BigInt(offsets[Math.min(at, sizes.length)]), true);
    }
  }

  /** Queues a grid of blocks, with the arguments as they are now. */
  launch(x: number, y: number, z: number): void {
    const { stream } = this;
    const { label, handle, threads, sharedBytes } = this.loaded;
    const status = stream.driver.cuLaunchKernel(
      handle,
      x,
      y,
      z,
      threads,
      1,
      1,
      sharedBytes,
      stream.handle,
      this.table,
      null,
    );
    if (status !== 0) throw stream.failure(status, `launching ${label}`);
    stream.recording?.steps.push(this.again(x, y, z));
  }

  private again(x: number, y: number, z: number): () => void {
    const saved = this.bytes.slice();
    return () => {
      this.bytes.set(saved);
      this.launch(x, y, z);
    };
  }
}
