import { writeSync } from 'node:fs';
import { inspect } from 'node:util';
import { type Context, WgopsError } from '@wgops/core';
import { argumentError, checkBoolean, checkInteger, checkOptions } from '@wgops/core/internal';
import { type Communicator, checkProgram, returnedError } from '../parallel/communicator.js';
import {
  communicatorOf,
  deadlockError,
  Endpoint,
  everyone,
  type Group,
  type Network,
  type Placement,
} from '../parallel/network.js';
import { withDeadline } from './deadline.js';
import { Gpus } from './gpus.js';
import { loadLibrary, unavailable } from './library.js';
import { World } from './world.js';

/** Options of {@link runWithMpi}. */
export interface MpiOptions {
  /**
   * The path of a library with MPICH's ABI, Open MPI's or the standard one. By default it is `WGOPS_MPI_LIBRARY`, or else
   * is looked for beside the launcher and then by the system's loader.
   */
  readonly library?: string;
  /** How many seconds to wait for all ranks to call `runWithMpi` before ending the job; 120 by default. */
  readonly startTimeout?: number;
  /** How tensors on CUDA travel: from GPU to GPU through NCCL, by default, or as all others do, through host memory. */
  readonly transport?: 'nccl' | 'host';
  /** Lets ranks use the same GPU, which is an error by default. NCCL then takes each rank for a host, and is slow. */
  readonly shareGpus?: boolean;
}

/** Sent in place of a group's id by a rank whose program has returned. */
const RETURNED = -1;

/** Where MPICH's launcher, Open MPI's and Slurm's say how many processes they started. */
const SIZE_VARIABLES = ['PMI_SIZE', 'OMPI_COMM_WORLD_SIZE', 'SLURM_STEP_NUM_TASKS'];

/** MPI cannot be started twice in a process, even after it has been finalised. */
let started = false;

/** One process's part in a job, from the start of MPI to its end. */
class Job implements Network {
  readonly endpoint: Endpoint = new Endpoint(this);
  private readonly gpus: Gpus;
  private returned = false;
  private uncaught: unknown;

  constructor(
    private readonly world: World,
    options: MpiOptions,
  ) {
    this.gpus = new Gpus(world.rank, options, (error) => this.fail(error));
    process.on('uncaughtExceptionMonitor', this.onUncaught).on('exit', this.onExit);
  }

  async trade(group: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    if (this.returned) throw returnedError(this.world.rank);
    // Past this point a failure leaves the others waiting, so it is not the caller's to catch.
    return this.tradeOrThrow(group, messages).catch((error) => this.fail(error));
  }

  place(communicator: Communicator, context: Context): Placement {
    return this.gpus.place(communicator, context);
  }

  /** Waits for the other ranks to return too. If one makes another call with this rank instead, it ends the job. */
  async leave(): Promise<void> {
    const { world, gpus } = this;
    const { members } = everyone(world.size);
    const headers = await this.endpoint.trades.take(async () => {
      this.returned = true;
      await gpus.idle();
      return world.tradeNumbers(members, new Array(world.size).fill([RETURNED, 0]));
    });
    if (headers.some(([id]) => id !== RETURNED)) throw returnedError(world.rank);
    gpus.close();
    process.off('uncaughtExceptionMonitor', this.onUncaught).off('exit', this.onExit);
    world.finalize();
  }

  fail(error: unknown): never {
    return this.abort(`failed: ${inspect(error)}`, 1);
  }

  private async tradeOrThrow({ id, members }: Group, messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    const headers = await this.world.tradeNumbers(
      members,
      messages.map(({ length }) => [id, length]),
    );
    const gone = headers.findIndex((header) => header[0] === RETURNED);
    if (gone >= 0) throw returnedError(members[gone]);
    if (headers.some((header) => header[0] !== id)) throw deadlockError();
    const received = headers.map(([, length]) => new Uint8Array(length));
    await this.world.tradeBytes(members, messages, received);
    return received;
  }

  private abort(reason: string, exitCode: number): never {
    try {
      writeSync(process.stderr.fd, `wgops: rank ${this.world.rank} of ${this.world.size} ${reason}\n`);
    } finally {
      process.off('exit', this.onExit);
      this.world.abort(exitCode);
    }
    // MPI_Abort may return once it has told the launcher.
    process.exit(exitCode);
  }

  /** Node prints an uncaught error only after the exit handlers, which is too late here. */
  private readonly onUncaught = (error: unknown): void => {
    if (process.listenerCount('uncaughtException') === 0) this.uncaught = error;
  };

  private readonly onExit = (code: number): void => {
    if (this.uncaught !== undefined) this.fail(this.uncaught);
    this.abort(`exited with code ${code} before its program returned`, code || 1);
  };
}

/** Under a foreign launcher MPI starts without complaint, and each process believes that it is the only rank. */
function checkLauncher(world: World, path: string): void {
  const launched = Number(SIZE_VARIABLES.map((name) => process.env[name]).find(Boolean));
  if (world.size > 1 || !(launched > 1)) return;
  throw unavailable(`${launched} processes were launched, but ${path} sees one. Use that library's own launcher.`);
}

/**
 * Starts MPI, runs `program` as this process's rank, waits for all ranks to return, and gives this one's result. A
 * process can do so once. Without a launcher such as `mpiexec`, it is the only rank.
 *
 * It rejects only if MPI cannot be started. After that, a rank that throws, exits, or returns while others wait for it
 * prints the reason and aborts the whole job.
 */
export async function runWithMpi<T>(
  program: (communicator: Communicator) => T | Promise<T>,
  options: MpiOptions = {},
): Promise<T> {
  checkProgram('runWithMpi', program);
  checkOptions('runWithMpi', options, ['library', 'startTimeout', 'transport', 'shareGpus']);
  const {
    library: path = process.env.WGOPS_MPI_LIBRARY,
    startTimeout = 120,
    transport = 'nccl',
    shareGpus = false,
  } = options;
  checkBoolean('runWithMpi', 'shareGpus', shareGpus);
  if (transport !== 'nccl' && transport !== 'host') {
    throw argumentError('INVALID_ARGUMENT', 'runWithMpi', 'transport', '"nccl" or "host"', transport);
  }
  checkInteger('runWithMpi', 'startTimeout', startTimeout, 1, 86_400);
  if (path !== undefined && typeof path !== 'string') {
    throw argumentError('INVALID_ARGUMENT', 'runWithMpi', 'library', 'a path', path);
  }
  const library = await loadLibrary(path);
  if (started) throw new WgopsError('INVALID_ARGUMENT', 'runWithMpi', 'a process can start MPI only once');
  started = true;

  // MPICH's launcher overlooks a process that ends before it has started MPI, and the others would wait for ever.
  const late = `wgops: not all ranks called runWithMpi within startTimeout (${startTimeout} s); one may have failed`;
  const world = await withDeadline(startTimeout, late, () => new World(library));
  checkLauncher(world, library.path);
  const job = new Job(world, options);
  try {
    const result = await program(communicatorOf(job.endpoint, everyone(world.size), world.rank));
    await job.leave();
    return result;
  } catch (error) {
    return job.fail(error);
  }
}
