// Device memory. The driver's stream-ordered allocator splits and joins blocks without ever waiting for the GPU. In
// front of it are free lists of the small blocks, beside whose kernels two calls of the driver would count.
import { CUDA_ERROR_OUT_OF_MEMORY } from './driver.js';
import { outLong } from './native.js';
import type { Stream } from './stream.js';

/** Device memory that tensors live in. */
export interface Block {
  readonly pointer: bigint;
  /** What the pool took for it, or 0 if it is someone else's. */
  readonly size: number;
}

const CU_MEM_ALLOCATION_TYPE_PINNED = 1;
const CU_MEM_LOCATION_TYPE_DEVICE = 1;
const CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4;
const CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT = 5;
/** Of a `CUmemPoolProps`, which starts with its type, its handle types, and the type and number of its location. */
const PROPS_WORDS = 22;

const SMALLEST = 512;
const LARGEST_LISTED = 16 * 2 ** 20;
const MAX_LISTED_BYTES = 256 * 2 ** 20;

/** A pool that nothing was taken from between two ticks gives back what is free, for other programs. */
const TICK_MS = 10_000;

/** A block that may be listed has one of eight sizes an octave, so that near lengths share. */
function sizeClass(bytes: number): number {
  const step = bytes > LARGEST_LISTED || bytes < 8 * SMALLEST ? SMALLEST : 1 << (28 - Math.clz32(bytes));
  return Math.max(Math.ceil(bytes / step), 1) * step;
}

/** All kernels are on one stream, which also waits for each of NCCL's transfers. So a block can be taken again at once. */
export class Pool {
  private readonly handle: bigint;
  /** The blocks that the driver has handed out, listed or in use. */
  private readonly blocks = new Map<bigint, Block>();
  private readonly lists = new Map<number, Block[]>();
  private listedBytes = 0;
  private wasUsed = false;
  private readonly out = new BigUint64Array(new ArrayBuffer(8));

  constructor(
    private readonly stream: Stream,
    device: number,
  ) {
    const { cu, driver } = stream;
    const properties = new Int32Array(PROPS_WORDS);
    properties.set([CU_MEM_ALLOCATION_TYPE_PINNED, 0, CU_MEM_LOCATION_TYPE_DEVICE, device]);
    this.handle = outLong((out) => cu.cuMemPoolCreate(out, properties));
    const timer = setInterval(() => this.tick(), TICK_MS).unref();
    stream.onDispose(() => {
      clearInterval(timer);
      for (const pointer of this.blocks.keys()) driver.cuMemFreeAsync(pointer, stream.handle);
      driver.cuStreamSynchronize(stream.handle);
      driver.cuMemPoolDestroy(this.handle);
    });
    // By default the driver gives back all that is free whenever the host waits.
    cu.cuMemPoolSetAttribute(this.handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, BigUint64Array.of(2n ** 64n - 1n));
  }

  get reservedBytes(): number {
    const { driver } = this.stream;
    return Number(
      outLong((out) => driver.cuMemPoolGetAttribute(this.handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, out)),
    );
  }

  /** A block of at least `bytes`, and at least 512. Throws `OUT_OF_MEMORY`. */
  take(bytes: number): Block {
    this.wasUsed = true;
    const size = sizeClass(bytes);
    const listed = this.lists.get(size)?.pop();
    if (!listed) return this.create(size);
    this.listedBytes -= size;
    return listed;
  }

  /** Takes back what `take` gave. Never throws. */
  give(block: Block): void {
    if (this.stream.end) return;
    const { size } = block;
    if (size > LARGEST_LISTED) return void this.free(block);
    // Emptying them all, so that the sizes of the past cannot keep out those in use.
    if (this.listedBytes + size > MAX_LISTED_BYTES) this.emptyLists();
    this.listedBytes += size;
    const list = this.lists.get(size);
    if (list) list.push(block);
    else this.lists.set(size, [block]);
  }

  /** The block that starts at `pointer`, if it is ours. */
  blockAt(pointer: bigint): Block | undefined {
    return this.blocks.get(pointer);
  }

  /** Gives all that is free back to the device. It waits for the stream, since the driver keeps what work may yet use. */
  private trim(): void {
    const { driver, handle } = this.stream;
    this.emptyLists();
    driver.cuStreamSynchronize(handle);
    driver.cuMemPoolTrimTo(this.handle, 0);
  }

  private create(size: number): Block {
    const { stream, out } = this;
    const attempt = (): number => stream.driver.cuMemAllocFromPoolAsync(out, size, this.handle, stream.handle);
    let status = attempt();
    if (status === CUDA_ERROR_OUT_OF_MEMORY) {
      this.trim();
      status = attempt();
    }
    if (status === CUDA_ERROR_OUT_OF_MEMORY) {
      // The attempt may have grown the pool part of the way.
      this.trim();
      const detail = `the GPU is out of memory: ${size} bytes do not fit beside the ${this.reservedBytes} in use here`;
      throw stream.error('OUT_OF_MEMORY', detail);
    }
    if (status !== 0) throw stream.failure(status, 'cuMemAllocFromPoolAsync');
    const block = { pointer: out[0], size };
    this.blocks.set(block.pointer, block);
    return block;
  }

  private free({ pointer }: Block): void {
    this.blocks.delete(pointer);
    this.stream.makeCurrent();
    this.stream.driver.cuMemFreeAsync(pointer, this.stream.handle);
  }

  private emptyLists(): void {
    for (const list of this.lists.values()) for (const block of list) this.free(block);
    this.lists.clear();
    this.listedBytes = 0;
  }

  private tick(): void {
    const { stream, wasUsed } = this;
    this.wasUsed = false;
    if (wasUsed || stream.end) return;
    stream.makeCurrent();
    if (stream.driver.cuStreamQuery(stream.handle) === 0) this.trim();
  }
}
