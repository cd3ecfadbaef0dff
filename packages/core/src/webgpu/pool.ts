import { COPY_DST, COPY_SRC, STORAGE } from './flags.js';
import { FreeList } from './free-list.js';
import { createValidated, type Validation } from './validation.js';

/** A buffer that tensors can live in. */
export interface GpuMemory {
  readonly buffer: GPUBuffer;
  /** Tells the pool's buffers apart. Absent for a borrowed one. */
  readonly id?: number;
  /** The buffer's size, kept here because each property of a WebGPU object is a call into native code. */
  readonly size: number;
  /** Absent for a borrowed buffer, which the pool never holds. */
  readonly validation?: Validation;
  /** The number of the last batch that uses the buffer. */
  lastBatch: number;
}

interface PooledMemory extends Required<GpuMemory> {
  /** The tick in which it was last freed. */
  idleSince: number;
}

/** The pool's record of one size of buffer. */
interface Bin {
  readonly idle: FreeList<PooledMemory>;
  /** When one was last freed, counted in calls of `give`. */
  freedAt: number;
  /** The ticks for which one may stay idle. */
  maxIdleTicks: number;
  /** The `idleSince` of the last that expired, until the next is created. */
  expiredSince?: number;
}

/** What the pool needs of the queue. */
interface Batches {
  /** The number of the batch being gathered. */
  readonly batch: number;
  /** Destroys a buffer once no queued work needs it. */
  retire(buffer: GPUBuffer): void;
}

const SMALLEST = 256;
/** The idle bytes that the pool may always keep. */
const SPARE_BYTES = 64 * 2 ** 20;
/** Before it grows, the pool gives back idle buffers until it is within this factor of the most it has had in use. */
const HEADROOM = 1.5;

/**
 * Idle buffers expire by a clock that ticks whenever the caller yields with work queued, and also on a timer, so that a
 * program which has stopped computing gives its memory back too, in about 20 s.
 */
const TICK_MS = 125;
const MAX_IDLE_TICKS = 128;
const TICKS_PER_EXPIRY = 32;

/** Rounds up to one of eight sizes an octave: near lengths share buffers, and at most an eighth is wasted. */
function sizeClass(bytes: number): number {
  if (bytes <= SMALLEST) return SMALLEST;
  const step = 2 ** (Math.floor(Math.log2(bytes)) - 3);
  return Math.ceil(bytes / step) * step;
}

/** Keeps freed buffers for as long as they are being reused, so that a steady training loop allocates nothing. */
export class BufferPool {
  reservedBytes = 0;
  private created = 0;
  private freed = 0;
  private usedBytes = 0;
  private peakUsedBytes = 0;
  private ticks = 0;
  private timer: ReturnType<typeof setTimeout> | undefined;
  private readonly all = new Set<PooledMemory>();
  private readonly byBuffer = new WeakMap<GPUBuffer, GpuMemory>();
  private readonly bins = new Map<number, Bin>();

  constructor(
    private readonly device: GPUDevice,
    private readonly maxBufferSize: number,
    private readonly queue: Batches,
  ) {}

  /** A buffer of at least `bytes`. With `overtakes`, one that the batch being gathered does not use. */
  take(bytes: number, overtakes = false): GpuMemory {
    const size = Math.min(sizeClass(bytes), this.maxBufferSize);
    this.usedBytes += size;
    this.peakUsedBytes = Math.max(this.peakUsedBytes, this.usedBytes);
    return this.binOf(size).idle.take(this.queue.batch, overtakes) ?? this.create(size);
  }

  /** Takes back what `take` gave. */
  give(taken: GpuMemory): void {
    const memory = taken as PooledMemory;
    const bin = this.binOf(memory.size);
    this.usedBytes -= memory.size;
    bin.freedAt = ++this.freed;
    memory.idleSince = this.ticks;
    if (memory.validation.error) this.drop(memory);
    else bin.idle.add(memory, this.queue.batch);
    this.armTimer();
  }

  /** Advances the clock by which idle buffers expire. */
  tick(): void {
    if (++this.ticks % TICKS_PER_EXPIRY !== 0 || !this.hasExcess) return;
    for (const bin of this.bins.values()) {
      for (const memory of bin.idle.takeAll(({ idleSince }) => this.ticks - idleSince > bin.maxIdleTicks)) {
        bin.expiredSince = memory.idleSince;
        this.drop(memory);
      }
    }
    this.peakUsedBytes = Math.min(this.peakUsedBytes, this.reservedBytes);
  }

  /** The block of `buffer`, if the pool made it. */
  memoryOn(buffer: GPUBuffer): GpuMemory | undefined {
    return this.byBuffer.get(buffer);
  }

  dispose(): void {
    clearTimeout(this.timer);
    for (const memory of this.all) this.drop(memory);
    this.bins.clear();
  }

  private get hasExcess(): boolean {
    return this.reservedBytes - this.usedBytes > SPARE_BYTES;
  }

  private armTimer(): void {
    if (this.timer !== undefined || !this.hasExcess) return;
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.tick();
      this.armTimer();
    }, TICK_MS);
    // In Node it would keep the process alive.
    (this.timer as { unref?(): void }).unref?.();
  }

  private binOf(size: number): Bin {
    let bin = this.bins.get(size);
    if (!bin) {
      bin = { idle: new FreeList(), freedAt: 0, maxIdleTicks: MAX_IDLE_TICKS };
      this.bins.set(size, bin);
    }
    return bin;
  }

  private create(size: number): PooledMemory {
    // If one expired too soon, wait twice that long from now on: a loop with long steps then pays only once.
    const bin = this.binOf(size);
    bin.maxIdleTicks = Math.max(bin.maxIdleTicks, 2 * (this.ticks - (bin.expiredSince ?? this.ticks)));
    bin.expiredSince = undefined;

    this.shrinkTo(HEADROOM * this.peakUsedBytes + SPARE_BYTES - size);
    const usage = STORAGE | COPY_SRC | COPY_DST;
    const { value: buffer, validation } = createValidated(this.device, () => this.device.createBuffer({ size, usage }));
    const memory = { buffer, id: this.created++, size, validation, lastBatch: 0, idleSince: 0 };
    // After a failure, make room for the next attempt. That also drops this buffer, if it is idle by then.
    validation.settled.then(() => validation.error && this.shrinkTo(0));
    this.all.add(memory);
    this.byBuffer.set(buffer, memory);
    this.reservedBytes += size;
    return memory;
  }

  private shrinkTo(bytes: number): void {
    if (this.reservedBytes <= bytes) return;
    // The size that was freed longest ago goes first.
    for (const { idle } of [...this.bins.values()].sort((a, b) => a.freedAt - b.freedAt)) {
      while (this.reservedBytes > bytes) {
        const memory = idle.takeSpare();
        if (!memory) break;
        this.drop(memory);
      }
    }
  }

  private drop(memory: PooledMemory): void {
    this.all.delete(memory);
    this.reservedBytes -= memory.size;
    this.queue.retire(memory.buffer);
  }
}
