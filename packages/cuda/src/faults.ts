// The records in which kernels report bad data. One read serves all the launches since the caller last yielded.
import { WgopsError } from '@wgops/core';
import { firstError } from '@wgops/core/internal';
import type { ErrorInfo, PendingError } from '@wgops/core/kernel';
import type { Block, Pool } from './pool.js';
import type { Downloader } from './staging.js';
import { detailOf, type Stream } from './stream.js';

/** A launch's record: whether it raised a fault, and the two arguments of the first. */
const RECORD_WORDS = 3;
const CAPACITY = 1024;
const CAPACITY_WORDS = CAPACITY * RECORD_WORDS;

/** Makes an error's code and text from a record's two arguments. */
export type DescribeFault = (a: number, b: number) => ErrorInfo;

/** The records that are read together. It gives them, or the error that kept them from being read. */
interface Batch {
  readonly records: Promise<Uint32Array | WgopsError>;
  settle(records: Promise<Uint32Array | WgopsError>): void;
}

function faultIn(records: Uint32Array | WgopsError, at: number, describe: DescribeFault): ErrorInfo | undefined {
  if (records instanceof Error) return { code: records.code, detail: detailOf(records) };
  if (records[at] === 0) return undefined;
  const [a, b] = records.subarray(at + 1);
  try {
    return describe(a, b);
  } catch (error) {
    return { code: 'DEVICE_ERROR', detail: `a kernel raised a fault (${a}, ${b}), and describing it threw ${error}` };
  }
}

export class FaultBuffer {
  readonly block: Block;
  private batch: Batch | undefined;
  private used = CAPACITY_WORDS;
  /** Of the launches since `takeError`. */
  private error: PendingError;

  constructor(
    private readonly stream: Stream,
    pool: Pool,
    private readonly downloader: Downloader,
  ) {
    this.block = pool.take(4 * CAPACITY_WORDS);
  }

  /** The first word of a zeroed record, for the launch that is queued next. */
  claim(describe: DescribeFault, operator: string = this.stream.operator): number {
    const { recording } = this.stream;
    if (recording?.claims.push(() => this.claim(describe, operator)) === CAPACITY + 1) {
      throw this.stream.error(
        'TOO_LARGE',
        `a captured function may launch at most ${CAPACITY} kernels that check their data`,
      );
    }
    if (this.used === CAPACITY_WORDS) this.close();
    this.batch ??= this.open();
    const at = this.used;
    this.used += RECORD_WORDS;
    const own = this.batch.records.then((records) => {
      const fault = faultIn(records, at, describe);
      return fault && new WgopsError(fault.code, operator, fault.detail);
    });
    this.error = firstError(this.error, own);
    return at;
  }

  /** The first fault of the launches since this was last called. */
  takeError(): PendingError {
    const { error } = this;
    this.error = undefined;
    return error;
  }

  private open(): Batch {
    const { cu, handle } = this.stream;
    cu.cuMemsetD32Async(this.block.pointer, 0, this.used, handle);
    this.used = 0;
    queueMicrotask(() => this.close());
    let settle!: Batch['settle'];
    const records: Batch['records'] = new Promise((resolve) => {
      settle = resolve;
    });
    return { records, settle };
  }

  /** Reads the records so far, and has the next launch start afresh. */
  close(): void {
    const { batch, stream, block, used } = this;
    this.batch = undefined;
    batch?.settle(this.downloader.read(stream.operator, block.pointer, 4 * used).catch((error) => error));
  }
}
