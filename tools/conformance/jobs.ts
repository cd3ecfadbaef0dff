// Most of a run on a GPU is compiling shaders, which a process does one at a time. So the script shares its cases out
// among copies of itself.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import type { FloatDType } from '@wgops/core';
import { FLOAT_DTYPES } from '@wgops/core/kernel';
import type { Case, Outcome } from '@wgops/testing';

/** Takes the outcomes of the case with this index. */
export type Receiver = (index: number, outcomes: readonly Outcome[]) => void;

/** A multiple of three, for `jobOf`. Dawn keeps a core busy while it waits, so there are fewer jobs than cores. */
export const DEFAULT_JOBS: number = Math.min(3 * Math.floor(availableParallelism() / 4), 12) || 1;

/** Which copy of the script this process is, if it is one. */
export const OWN_JOB: number | undefined = process.env.WGOPS_JOB ? Number(process.env.WGOPS_JOB) : undefined;

/** The job that runs a case. With a multiple of three jobs, each compiles for only one float dtype. */
export function jobOf({ dtype }: Case, index: number, jobs: number): number {
  const rank = Math.max(0, FLOAT_DTYPES.indexOf(dtype as FloatDType));
  return (3 * index + rank) % jobs;
}

/** A job's `Receiver`. */
export const sendToParent: Receiver = (index, outcomes) => process.send?.([index, outcomes]);

/** Runs copies of this script with the same arguments. Throws, once all have ended, if one did not end well. */
export async function runJobs(jobs: number, receive: Receiver): Promise<void> {
  const endings = Array.from({ length: jobs }, (_, job) => {
    const env = { ...process.env, WGOPS_JOB: String(job) };
    // JSON would turn an infinite error into null.
    const child = fork(process.argv[1], process.argv.slice(2), { env, serialization: 'advanced' });
    child.on('message', (message: Parameters<Receiver>) => receive(...message));
    return once(child, 'close');
  });
  const bad = (await Promise.all(endings)).find(([status]) => status !== 0);
  if (bad) throw new Error(`a job ended with ${bad[1] ?? `status ${bad[0]}`}`);
}
