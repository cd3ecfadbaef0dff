import { collectGarbage } from '#dawn';
import { nextTurn } from '../next-turn.js';

const MAX_CACHED = 8192;

/**
 * The dropped bind groups that may await the garbage collector. On lavapipe each holds a memory mapping, and Linux
 * allows a process 65,530. On a GPU each holds only some hundred bytes, and a collection would idle it.
 */
const MAX_DROPPED = { software: 4096, hardware: 2 ** 18 };

/**
 * Caches bind groups: a loop gets the same buffers from the pool at each step, and making a bind group costs more than
 * all the rest of a launch. It also counts those that it lets go. WebGPU cannot destroy a bind group, so its driver
 * memory is freed only by the garbage collector, which does not see that memory and so is in no hurry.
 */
export class BindGroupCache {
  private readonly groups = new Map<string, GPUBindGroup>();
  private readonly maxDropped: number;
  private dropped = 0;

  constructor(private readonly device: GPUDevice) {
    const info: GPUAdapterInfo | undefined = device.adapterInfo;
    this.maxDropped =
      MAX_DROPPED[info?.isFallbackAdapter || info?.architecture === 'software' ? 'software' : 'hardware'];
  }

  /** Whether work that can wait should wait for `collect`. */
  get needsCollection(): boolean {
    return this.dropped >= this.maxDropped;
  }

  find(key: string | undefined): GPUBindGroup | undefined {
    return key === undefined ? undefined : this.groups.get(key);
  }

  /** Makes a bind group, and caches it if it has a key. */
  create(key: string | undefined, descriptor: GPUBindGroupDescriptor): GPUBindGroup {
    const group = this.device.createBindGroup(descriptor);
    if (this.groups.size === MAX_CACHED) this.clear();
    if (key === undefined) this.dropped++;
    else this.groups.set(key, group);
    return group;
  }

  clear(): void {
    this.dropped += this.groups.size;
    this.groups.clear();
  }

  /** Frees the dropped bind groups, where the runtime lets us. Never rejects. */
  async collect(): Promise<void> {
    this.dropped = 0;
    await collectGarbage().catch(() => {});
    // Finalizers run in a later turn, and Dawn reuses what they free once the next submission has finished.
    await nextTurn();
    const { queue } = this.device;
    queue.submit([]);
    await queue.onSubmittedWorkDone().catch(() => {});
  }
}
