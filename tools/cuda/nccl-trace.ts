// Watches a rank's calls of the driver and of NCCL.
import type { CudaBackend, NcclCommunicator, NcclMessages } from '@wgops/cuda';
import koffi from 'koffi';

/** The back end's table of the driver's functions, through which all its copies go. It is no part of the API. */
type Calls = Record<string, (...args: unknown[]) => void>;

/** One exchange of a rank's. */
export interface Traced {
  /** What NCCL was to receive. */
  readonly bytes: number;
  /** All that the back end had copied to the host by then. */
  readonly downloaded: number;
  /** Milliseconds on the GPU since the exchange began. Ask once the work is done. */
  times(): Record<'kernelsStart' | 'kernelsEnd' | 'transferEnd', number>;
}

export class Trace {
  exchanges: Traced[] = [];
  /** Called before each exchange is queued, when the ranks have agreed on it. */
  beforeExchange: (() => void) | undefined;
  private downloaded = 0;
  private readonly cu: Calls;

  constructor(
    private readonly cuda: CudaBackend,
    private readonly isTimed: boolean,
  ) {
    const { cu } = (cuda as unknown as { queue: { cu: Calls } }).queue;
    this.cu = cu;
    const download = cu.cuMemcpyDtoHAsync;
    cu.cuMemcpyDtoHAsync = (...args) => {
      this.downloaded += args[2] as number;
      download(...args);
    };
    const load = cuda.nccl.bind(cuda);
    cuda.nccl = () => {
      const nccl = load();
      return { ...nccl, connect: (options) => this.watch(nccl.connect(options)) };
    };
  }

  clear(): void {
    [this.exchanges, this.downloaded] = [[], 0];
  }

  private watch(link: NcclCommunicator): NcclCommunicator {
    const exchange = link.exchange.bind(link);
    const bytesOf = (all: readonly NcclMessages[]): number =>
      all.flatMap(({ lengths }) => lengths).reduce((a, b) => a + b);
    link.exchange = (sent, received, meanwhile) => {
      this.beforeExchange?.();
      const main = this.cuda.stream;
      const events = [this.mark(main)];
      exchange(sent, received, () => {
        events.push(this.mark(link.stream), this.mark(main));
        meanwhile?.();
        events.push(this.mark(main));
      });
      const times: Traced['times'] = () => {
        const [, transferEnd, kernelsStart, kernelsEnd] = events.map((event) => elapsed(events[0], event));
        return { kernelsStart, kernelsEnd, transferEnd };
      };
      this.exchanges.push({ bytes: bytesOf(received), downloaded: this.downloaded, times });
    };
    return link;
  }

  /** An event with a time, after the work that is now on `stream`. */
  private mark(stream: bigint): bigint {
    if (!this.isTimed) return 0n;
    const out = new BigUint64Array(1);
    this.cu.cuEventCreate(out, 0);
    this.cu.cuEventRecord(out[0], stream);
    return out[0];
  }
}

let eventElapsedTime: ((ms: Float32Array, start: bigint, end: bigint) => number) | undefined;

function elapsed(start: bigint, end: bigint): number {
  eventElapsedTime ??= koffi
    .load(process.env.WGOPS_CUDA_DRIVER || 'libcuda.so.1')
    .func('int cuEventElapsedTime(void*, void*, void*)');
  const ms = new Float32Array(1);
  const status = eventElapsedTime(ms, start, end);
  if (status !== 0) throw new Error(`cuEventElapsedTime gave ${status}`);
  return ms[0];
}
