// Copies between host and device, through pinned memory. From any other, the driver would wait for the stream.
import { WgopsError } from '@wgops/core';
import type { Block, Pool } from './pool.js';
import type { Pinned, Stream } from './stream.js';

const CHUNK_WORDS = 2 ** 21;
const CHUNK_BYTES = 4 * CHUNK_WORDS;
/** The host may be this many chunks ahead of the GPU before an upload waits. */
const RING_CHUNKS = 8;

/** Copies start on a multiple of 256 bytes. */
const padded = (words: number): number => Math.ceil(words / 64) * 64;

/** Fills a ring of chunks. A chunk is written again only after the event that follows its last copy. */
export class Uploader {
  private readonly ring: (Pinned & { readonly copied: bigint })[] = [];
  private at = -1;
  private used = CHUNK_WORDS;

  constructor(private readonly stream: Stream) {}

  /** Queues a copy of `words`, which the caller may change as soon as this returns. */
  write(target: bigint, words: Uint32Array): void {
    const { cu, handle } = this.stream;
    for (let start = 0; start < words.length; ) {
      if (this.used === CHUNK_WORDS) this.advance();
      const part = words.subarray(start, start + CHUNK_WORDS - this.used);
      const chunk = this.ring[this.at];
      chunk.words.set(part, this.used);
      cu.cuMemcpyHtoDAsync(target + BigInt(4 * start), chunk.address + BigInt(4 * this.used), part.byteLength, handle);
      this.used += padded(part.length);
      start += part.length;
    }
  }

  private advance(): void {
    const { stream, ring } = this;
    if (this.at >= 0) stream.cu.cuEventRecord(ring[this.at].copied, stream.handle);
    const next = (this.at + 1) % RING_CHUNKS;
    if (ring[next]) stream.cu.cuEventSynchronize(ring[next].copied);
    else ring[next] = { ...stream.pin(CHUNK_BYTES), copied: stream.createEvent() };
    this.at = next;
    this.used = 0;
  }
}

/**
 * Reads what memory holds at this point of the stream, with the event loop free. Reads share one chunk while they fit.
 * Any other is first copied on the device, out of the way of later work, and then comes a chunk at a time.
 */
export class Downloader {
  private shared: Pinned | undefined;
  private used = 0;
  private readers = 0;
  private lent: Pinned | undefined;
  /** Settles when `lent` is free. */
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly stream: Stream,
    private readonly pool: Pool,
  ) {}

  /** Errors name `operator`. */
  async read(operator: string, source: bigint, bytes: number): Promise<Uint32Array> {
    this.stream.enter(operator);
    // So reading an empty tensor waits for its faults alone.
    if (bytes === 0) return new Uint32Array(0);
    if (4 * this.used + bytes <= CHUNK_BYTES) return this.readAtOnce(operator, source, bytes);
    const words = new Uint32Array(bytes / 4);
    const { cu, handle } = this.stream;
    const snapshot = this.takeIfThereIsRoom(bytes);
    if (!snapshot) {
      // A checkpoint must not fail because the GPU is full, so this one blocks.
      cu.cuMemcpyDtoHAsync(words, source, bytes, handle);
      cu.cuStreamSynchronize(handle);
      return words;
    }
    try {
      cu.cuMemcpyDtoDAsync(snapshot.pointer, source, bytes, handle);
      const done = this.turn.then(() => this.readInChunks(operator, snapshot.pointer, words));
      this.turn = done.catch(() => {});
      await done;
      return words;
    } finally {
      this.pool.give(snapshot);
    }
  }

  private async readAtOnce(operator: string, source: bigint, bytes: number): Promise<Uint32Array> {
    const { stream } = this;
    this.shared ??= stream.pin(CHUNK_BYTES);
    const start = this.used;
    stream.cu.cuMemcpyDtoHAsync(this.shared.address + BigInt(4 * start), source, bytes, stream.handle);
    this.used += padded(bytes / 4);
    this.readers++;
    try {
      await stream.reached();
      stream.enter(operator);
      return this.shared.words.slice(start, start + bytes / 4);
    } finally {
      if (--this.readers === 0) this.used = 0;
    }
  }

  private async readInChunks(operator: string, source: bigint, words: Uint32Array): Promise<void> {
    const { stream } = this;
    stream.enter(operator);
    this.lent ??= stream.pin(CHUNK_BYTES);
    for (let start = 0; start < words.length; start += CHUNK_WORDS) {
      const count = Math.min(words.length - start, CHUNK_WORDS);
      stream.cu.cuMemcpyDtoHAsync(this.lent.address, source + BigInt(4 * start), 4 * count, stream.handle);
      await stream.reached();
      stream.enter(operator);
      words.set(this.lent.words.subarray(0, count), start);
    }
  }

  private takeIfThereIsRoom(bytes: number): Block | undefined {
    try {
      return this.pool.take(bytes);
    } catch (error) {
      if (error instanceof WgopsError && error.code === 'OUT_OF_MEMORY') return undefined;
      throw error;
    }
  }
}
