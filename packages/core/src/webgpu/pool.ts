import { COPY_DST, COPY_SRC, STORAGE } from './flags.js';
import { type Proof, prove } from './proof.js';

/** A buffer that tensors can live in. */
export interface GpuMemory {
  readonly buffer: GPUBuffer;
  /** Tells the pool's buffers apart. Absent for a borrowed one. */
  readonly id?: number;
  /** The buffer's size, kept here because each property of a WebGPU object is a call into native code. */
  readonly size: number;
  /** Absent for a borrowed buffer, which the pool never holds. */
  readonly proof?: Proof;
  /** The number of the last batch that uses the buffer. */
  lastBatch: number;
}

const SMALLEST = 256;
/** Before it grows, the pool gives back idle buffers until it is within this of the most it ever had in use. */
const HEADROOM = { factor: 1.5, bytes: 64 * 2 ** 20 };

/** Rounds up to one of eight sizes an octave: near lengths share buffers, and at most an eighth is wasted. */
function sizeClass(bytes: number): number {
  if (bytes <= SMALLEST) return SMALLEST;
  const step = 2 ** (Math.floor(Math.log2(bytes)) - 3);
  return Math.ceil(bytes / step) * step;
}

/** Keeps freed buffers for reuse, so that a training loop allocates nothing after its first step. */
export class BufferPool {
  reservedBytes = 0;
  private created = 0;
  private usedBytes = 0;
  private peakUsedBytes = 0;
  private readonly all = new Set<GpuMemory>();
  private readonly byBuffer = new WeakMap<GPUBuffer, GpuMemory>();
  /** Idle buffers by size, and when one of that size was last freed, counted in calls of `give`. */
  private readonly idle = new Map<number, { buffers: GpuMemory[]; freedAt: number }>();
  private freed = 0;

  constructor(
    private readonly device: GPUDevice,
    private readonly maxBufferSize: number,
    /** Destroys a buffer once no queued work needs it. */
    private readonly retire: (buffer: GPUBuffer) => void,
  ) {}

  /** A buffer of at least `bytes`, which no batch after `latestBatch` uses. */
  take(bytes: number, latestBatch = Number.POSITIVE_INFINITY): GpuMemory {
    const size = Math.min(sizeClass(bytes), this.maxBufferSize);
    this.usedBytes += size;
    this.peakUsedBytes = Math.max(this.peakUsedBytes, this.usedBytes);
    const idle = this.idle.get(size)?.buffers ?? [];
    const at = idle.findLastIndex((memory) => memory.lastBatch <= latestBatch);
    if (at < 0) return this.create(size);
    return at === idle.length - 1 ? (idle.pop() as GpuMemory) : idle.splice(at, 1)[0];
  }

  give(memory: GpuMemory): void {
    const { size } = memory;
    this.usedBytes -= size;
    const shelf = this.idle.get(size) ?? { buffers: [], freedAt: 0 };
    if (shelf.freedAt === 0) this.idle.set(size, shelf);
    shelf.freedAt = ++this.freed;
    const idle = shelf.buffers;
    // The oldest is last, and is taken first. Each step of a loop then gets the same buffers for the same purposes,
    // in whatever order the step before freed them, and so finds its bind groups made.
    const at = idle.findLastIndex(({ id }) => (id as number) > (memory.id as number)) + 1;
    if (memory.proof?.problem) this.drop(memory);
    else if (at === idle.length) idle.push(memory);
    else idle.splice(at, 0, memory);
  }

  /** The block of `buffer`, if the pool made it. */
  memoryOn(buffer: GPUBuffer): GpuMemory | undefined {
    return this.byBuffer.get(buffer);
  }

  dispose(): void {
    for (const memory of this.all) this.drop(memory);
    this.idle.clear();
  }

  private create(size: number): GpuMemory {
    this.shrinkTo(HEADROOM.factor * this.peakUsedBytes + HEADROOM.bytes - size);
    const usage = STORAGE | COPY_SRC | COPY_DST;
    const { value: buffer, proof } = prove(this.device, () => this.device.createBuffer({ size, usage }));
    const memory = { buffer, id: this.created++, size, proof, lastBatch: 0 };
    // After a failure, make room for the next attempt. That also drops this buffer, if it is idle by then.
    proof.settled.then(() => proof.problem && this.shrinkTo(0));
    this.all.add(memory);
    this.byBuffer.set(buffer, memory);
    this.reservedBytes += size;
    return memory;
  }

  private shrinkTo(bytes: number): void {
    if (this.reservedBytes <= bytes) return;
    // The size that was freed longest ago goes first.
    for (const { buffers: idle } of [...this.idle.values()].sort((a, b) => a.freedAt - b.freedAt)) {
      while (idle.length > 0 && this.reservedBytes > bytes) this.drop(idle.shift() as GpuMemory);
    }
  }

  private drop(memory: GpuMemory): void {
    this.all.delete(memory);
    this.reservedBytes -= memory.size;
    this.retire(memory.buffer);
  }
}
