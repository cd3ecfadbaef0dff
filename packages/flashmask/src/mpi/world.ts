import { setImmediate, setTimeout } from 'node:timers/promises';
import { WgopsError } from '@wgops/core';
import type { Library } from './library.js';

/**
 * What `mpi.h` says in each ABI. The standard's handles are pointers, but their values are small integers too. Open MPI's
 * are the addresses of these symbols.
 */
const ABIS = {
  mpich: { handle: 'int', world: 0x44000000, byte: 0x4c00010d, ignoreStatus: 1, funneled: 1 },
  openMpi: { handle: 'uintptr_t', world: 'ompi_mpi_comm_world', byte: 'ompi_mpi_byte', ignoreStatus: 0, funneled: 1 },
  standard: { handle: 'uintptr_t', world: 0x101, byte: 0x247, ignoreStatus: 0, funneled: 1024 },
} as const;

/** Counts are C `int`s, so a longer message goes in pieces. MPI keeps the order of messages between two ranks. */
const PIECE_BYTES = 2 ** 30;

/** How long to poll flat out for ranks that have not arrived, before leaving the core to others between polls. */
const SPIN_MS = 2;

const TAG = 0;

/** A call in progress. Until it is complete MPI holds the address of `piece`, which must not be collected. */
interface Request {
  readonly handle: Uint8Array;
  readonly piece: Uint8Array;
}

type Call = (...args: unknown[]) => void;

/** `MPI_COMM_WORLD`, and the few calls that we make on it. Constructing it starts MPI. */
export class World {
  readonly rank: number;
  readonly size: number;
  private readonly abi: Record<'world' | 'byte' | 'ignoreStatus', number | bigint>;
  private readonly mpi: Record<'Isend' | 'Irecv' | 'Test' | 'Abort' | 'Finalize', Call>;
  private readonly handleBytes: number;

  constructor({ koffi, handle: library, abi }: Library) {
    const bind = (name: string, ...parameters: string[]): Call => {
      const call = library.func(name, 'int', parameters);
      return (...args) => {
        const code = call(...args);
        if (code !== 0) throw new WgopsError('COMMUNICATION', name, `it failed with error code ${code}`);
      };
    };
    const { handle, ignoreStatus, funneled } = ABIS[abi];
    const [world, byte] = [ABIS[abi].world, ABIS[abi].byte].map((value) =>
      typeof value === 'string' ? koffi.address(library.symbol(value)) : value,
    );
    this.abi = { world, byte, ignoreStatus };
    const buffer = ['void *', 'int', handle];
    this.handleBytes = koffi.sizeof(handle);
    this.mpi = {
      Isend: bind('MPI_Isend', ...buffer, 'int', 'int', handle, 'void *'),
      Irecv: bind('MPI_Irecv', ...buffer, 'int', 'int', handle, 'void *'),
      Test: bind('MPI_Test', 'void *', 'void *', 'uintptr_t'),
      Abort: bind('MPI_Abort', handle, 'int'),
      Finalize: bind('MPI_Finalize'),
    };

    const answer = new Int32Array(1);
    bind('MPI_Init_thread', 'void *', 'void *', 'int', 'void *')(null, null, funneled, answer);
    [this.rank, this.size] = ['MPI_Comm_rank', 'MPI_Comm_size'].map((name) => {
      bind(name, handle, 'void *')(world, answer);
      return answer[0];
    });
  }

  /** Gives each of `peers` as many numbers as it gives back. This is where a rank waits for slower ones. */
  async tradeNumbers(peers: readonly number[], numbers: readonly (readonly number[])[]): Promise<Float64Array[]> {
    const sent = numbers.map((list) => Float64Array.from(list));
    const received = sent.map(({ length }) => new Float64Array(length));
    const bytesOf = ({ buffer }: Float64Array): Uint8Array => new Uint8Array(buffer);
    await this.complete(this.post(peers, sent.map(bytesOf), received.map(bytesOf)), SPIN_MS);
    return received;
  }

  /** Sends `outgoing[i]` to `peers[i]`, and fills `incoming[i]` from it. Both ends must know the lengths. */
  tradeBytes(
    peers: readonly number[],
    outgoing: readonly Uint8Array[],
    incoming: readonly Uint8Array[],
  ): Promise<void> {
    // Data moves only while MPI is being called, so this wait never sleeps.
    return this.complete(this.post(peers, outgoing, incoming), Infinity);
  }

  /** Ends every process of the job. */
  abort(exitCode: number): void {
    this.mpi.Abort(this.abi.world, exitCode);
  }

  finalize(): void {
    this.mpi.Finalize();
  }

  private post(peers: readonly number[], outgoing: readonly Uint8Array[], incoming: readonly Uint8Array[]): Request[] {
    const requests: Request[] = [];
    const post = (call: Call, message: Uint8Array, peer: number): void => {
      for (let start = 0; start < message.length; start += PIECE_BYTES) {
        const request = {
          handle: new Uint8Array(this.handleBytes),
          piece: message.subarray(start, start + PIECE_BYTES),
        };
        call(request.piece, request.piece.length, this.abi.byte, peer, TAG, this.abi.world, request.handle);
        requests.push(request);
      }
    };
    // Each rank starts with a different peer, so that no one link takes everyone's first message.
    const first = peers.indexOf(this.rank);
    const order = peers.map((_, step) => (first + step) % peers.length);
    for (const at of order) post(this.mpi.Irecv, incoming[at], peers[at]);
    for (const at of order) post(this.mpi.Isend, outgoing[at], peers[at]);
    return requests;
  }

  /** Polls from the event loop. A blocking wait would stall it, and one in a worker thread could not be aborted. */
  private async complete(requests: readonly Request[], spinMs: number): Promise<void> {
    const spinUntil = performance.now() + spinMs;
    const done = new Int32Array(1);
    for (let next = 0; next < requests.length; ) {
      this.mpi.Test(requests[next].handle, done, this.abi.ignoreStatus);
      if (done[0]) next++;
      else await (performance.now() < spinUntil ? setImmediate() : setTimeout(1));
    }
  }
}
