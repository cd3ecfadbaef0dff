// A job's tensors on CUDA. Only types come from `@wgops/cuda`: the context's back end supplies NCCL.
import { hostname } from 'node:os';
import { type Context, WgopsError } from '@wgops/core';
import { backendOf } from '@wgops/core/kernel';
import type { CudaBackend, Nccl, NcclCommunicator } from '@wgops/cuda';
import type { Communicator } from '../parallel/communicator.js';
import type { DeviceLink, Placement } from '../parallel/network.js';

/** Ends the job. Once ranks have agreed on a call, any failure leaves the others' GPUs waiting. */
type Fail = (error: unknown) => never;

/** NCCL for one group, which is connected at the group's first call on CUDA. */
class NcclLink implements DeviceLink {
  connection: NcclCommunicator | undefined;

  constructor(
    readonly gpu: string,
    private readonly nccl: Nccl,
    private readonly communicator: Communicator,
    private readonly fail: Fail,
  ) {}

  async connect(): Promise<void> {
    if (this.connection) return;
    const { rank, size, allToAll } = this.communicator;
    try {
      const [id] = await allToAll(new Array(size).fill(rank === 0 ? this.nccl.uniqueId() : new Uint8Array(0)));
      this.connection = this.nccl.connect({ id, rank, size, onFailure: this.fail });
    } catch (error) {
      this.fail(error);
    }
  }

  exchange(...trade: Parameters<DeviceLink['exchange']>): void {
    try {
      this.connection?.exchange(...trade);
    } catch (error) {
      this.fail(error);
    }
  }
}

export class Gpus {
  private readonly links = new Map<Communicator, NcclLink>();

  constructor(
    rank: number,
    private readonly options: { readonly transport?: string; readonly shareGpus?: boolean },
    private readonly fail: Fail,
  ) {
    // NCCL refuses two ranks on one GPU of one host.
    if (options.shareGpus) process.env.NCCL_HOSTID = `${hostname()}-rank-${rank}`;
  }

  place(communicator: Communicator, context: Context): Placement {
    if (context.backend !== 'cuda' || communicator.size === 1) return {};
    const cuda = backendOf<CudaBackend>(context);
    const { uuid } = cuda.gpu;
    const gpu = this.options.shareGpus ? undefined : uuid;
    if (this.options.transport === 'host') return { gpu };
    const link = this.links.get(communicator) ?? new NcclLink(uuid, cuda.nccl(), communicator, this.fail);
    this.links.set(communicator, link);
    if (link.gpu === uuid) return { gpu, link };
    const detail = `a rank's tensors must stay on the GPU of its first call, ${link.gpu}, got ones on ${uuid}`;
    throw new WgopsError('CONTEXT_MISMATCH', 'NCCL', detail);
  }

  /** Resolves when no transfer is left on a GPU. */
  async idle(): Promise<void> {
    for (const { connection } of this.links.values()) await connection?.idle();
  }

  close(): void {
    for (const { connection } of this.links.values()) connection?.close();
  }
}
