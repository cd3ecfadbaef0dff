import { writeSync } from 'node:fs';
import { inspect } from 'node:util';
import { WgopsError } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { type Communicator, checkMessages, checkProgram, returnedError, Turns } from '../parallel/communicator.js';
import { withDeadline } from './deadline.js';
import { loadLibrary, unavailable } from './library.js';
import { World } from './world.js';

/** Options of {@link runWithMpi}. */
export interface MpiOptions {
  /**
   * The path of MPICH's library, or of one with the standard MPI ABI. By default it is `WGOPS_MPI_LIBRARY`, or else
   * is looked for beside the launcher and then by the system's loader.
   */
  readonly library?: string;
  /** How many seconds to wait for all ranks to call `runWithMpi` before ending the job; 120 by default. */
  readonly startTimeout?: number;
}

/** Sent in place of a length by a rank whose program has returned. */
const RETURNED = -1;

/** Where MPICH's launcher, Open MPI's and Slurm's say how many processes they started. */
const SIZE_VARIABLES = ['PMI_SIZE', 'OMPI_COMM_WORLD_SIZE', 'SLURM_STEP_NUM_TASKS'];

/** MPI cannot be started twice in a process, even after it has been finalised. */
let started = false;

/** One process's part in a job, from the start of MPI to its end. */
class Job {
  private readonly turns = new Turns();
  private returned = false;
  private uncaught: unknown;

  constructor(private readonly world: World) {
    process.on('uncaughtExceptionMonitor', this.onUncaught).on('exit', this.onExit);
  }

  async allToAll(messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    checkMessages(messages, this.world.size);
    if (this.returned) throw returnedError(this.world.rank);
    // Past this point a failure leaves the others waiting, so it is not the caller's to catch.
    return this.turns.take(() => this.trade(messages).catch((error) => this.fail(error)));
  }

  /** Waits for the other ranks to return too. If one makes another call instead, it ends the job. */
  async leave(): Promise<void> {
    this.returned = true;
    const { world } = this;
    const lengths = await this.turns.take(() => world.tradeNumbers(new Array(world.size).fill(RETURNED)));
    if (lengths.some((length) => length !== RETURNED)) throw returnedError(world.rank);
    process.off('uncaughtExceptionMonitor', this.onUncaught).off('exit', this.onExit);
    world.finalize();
  }

  fail(error: unknown): never {
    return this.abort(`failed: ${inspect(error)}`, 1);
  }

  private async trade(messages: readonly Uint8Array[]): Promise<Uint8Array[]> {
    const lengths = await this.world.tradeNumbers(messages.map(({ length }) => length));
    if (lengths.includes(RETURNED)) throw returnedError(lengths.indexOf(RETURNED));
    const received = lengths.map((length) => new Uint8Array(length));
    await this.world.tradeBytes(messages, received);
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
  checkOptions('runWithMpi', options, ['library', 'startTimeout']);
  const { library: path = process.env.WGOPS_MPI_LIBRARY, startTimeout = 120 } = options;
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
  const job = new Job(world);
  try {
    const result = await program({
      rank: world.rank,
      size: world.size,
      allToAll: (messages) => job.allToAll(messages),
    });
    await job.leave();
    return result;
  } catch (error) {
    return job.fail(error);
  }
}
