// Ranks as processes that share one GPU. NCCL takes each for a host, and connects them over the loopback interface.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import type { MpiOptions } from '@wgops/flashmask/mpi';
import type { Check } from './check.js';
import type { Program } from './nccl-rank.js';

/** Seconds until a job counts as hung. Each rank may have to compile its kernels. */
const PATIENCE = Number(process.env.WGOPS_TEST_PATIENCE ?? 240);

const LOOPBACK = {
  ...{ NCCL_SOCKET_IFNAME: 'lo', NCCL_IB_DISABLE: '1', NCCL_DEBUG: process.env.NCCL_DEBUG ?? 'WARN' },
  ...{ UCX_TLS: 'self,sm', UCX_NET_DEVICES: 'lo', FI_TCP_IFACE: 'lo', FI_SOCKETS_IFACE: 'lo', HYDRA_IFACE: 'lo' },
};

interface Job {
  readonly ranks: number;
  readonly program: Program;
  readonly argument?: string;
  readonly options?: MpiOptions;
}

/** A process that has ended but is not yet reaped does not count. */
function isRunning(pid: string): boolean {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** Runs a job to its end. Throws if it hangs, or if one of its ranks outlives it. */
async function launch({
  ranks,
  program,
  argument = '-',
  options = { shareGpus: true },
}: Job): Promise<{ status: number; output: string }> {
  const rank = [process.execPath, ...process.execArgv, process.argv[1], '--rank', program, argument];
  const gpu = process.env.CUDA_VISIBLE_DEVICES?.split(',')[0] ?? '0';
  const env = {
    ...process.env,
    ...LOOPBACK,
    CUDA_VISIBLE_DEVICES: gpu,
    MOCK_GPUS: '1',
    WGOPS_TEST_MPI: JSON.stringify(options),
  };
  const launcher = spawn(process.env.WGOPS_MPIEXEC || 'mpiexec', ['-n', `${ranks}`, ...rank], {
    env,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [launcher.stdout, launcher.stderr]) stream.on('data', (text) => (output += text));
  const [status] = await Promise.race([once(launcher, 'close'), setTimeout(1000 * PATIENCE, ['hung'], { ref: false })]);

  const survivors = (): string[] => [...output.matchAll(/is process (\d+)/g)].map(([, pid]) => pid).filter(isRunning);
  for (let waits = 0; status !== 'hung' && waits < 100 && survivors().length > 0; waits++) await setTimeout(100);
  const left = survivors();
  if (status !== 'hung' && left.length === 0) return { status: status ?? 1, output };
  for (const pid of left) process.kill(Number(pid), 'SIGKILL');
  launcher.kill('SIGKILL');
  for (const stream of [launcher.stdout, launcher.stderr]) stream.destroy();
  const what = status === 'hung' ? `the job still ran after ${PATIENCE} s` : `processes ${left} outlived the job`;
  throw new Error(`${what}. Its output ends:\n${output.slice(-1500)}`);
}

/** What a failed job's output says, without the ranks' reports of progress. */
const reasonIn = (output: string): string => output.replace(/^(rank \d+ (is process|starts)| +at) .*\n/gm, '');

function succeeding(name: string, job: Job, needsHardware = true): Check {
  const run = async (): Promise<string | undefined> => {
    const { status, output } = await launch(job);
    assert.ok(status === 0, `the job ended with status ${status}:\n${reasonIn(output)}`);
    return /<<<(.*)>>>/s.exec(output)?.[1];
  };
  return { name: `NCCL: ${name}`, needsHardware, run };
}

function failing(name: string, job: Job, message: RegExp): Check {
  const run = async (): Promise<void> => {
    const { status, output } = await launch(job);
    assert.ok(
      status !== 0 && message.test(output),
      `the job ended with status ${status}, and not with ${message}:\n${reasonIn(output)}`,
    );
  };
  return { name: `NCCL: ${name}`, run };
}

// biome-ignore format: a table
export const NCCL_CHECKS: readonly Check[] = [
  succeeding('two ranks sum and broadcast small trees', { ranks: 2, program: 'trees', argument: '5000' }, false),
  succeeding('four ranks and their groups sum and broadcast large trees', { ranks: 4, program: 'trees', argument: '1000001' }),
  succeeding('two ranks attend, and no key comes to the host', { ranks: 2, program: 'options', argument: '^causal document' }, false),
  succeeding('four ranks attend with every option', { ranks: 4, program: 'options', argument: 'dropout|window over|ALiBi|block mask|without rows|no overlap|scores' }),
  succeeding('two ranks attend on every mask family in f16', { ranks: 2, program: 'families', argument: 'f16' }),
  succeeding('four ranks attend on every mask family in bf16', { ranks: 4, program: 'families', argument: 'bf16' }),
  succeeding('transfers and kernels overlap', { ranks: 2, program: 'overlap' }),
  succeeding('the host carries the tensors if asked to', { ranks: 2, program: 'host', options: { shareGpus: true, transport: 'host' } }, false),
  failing('a rank that throws in a collective ends the job', { ranks: 2, program: 'fail', argument: 'throws' }, /rank 1 of 2 failed: Error: boom/),
  failing('a rank that is killed in a collective ends the job', { ranks: 2, program: 'fail', argument: 'is killed' }, /signal 9/),
  failing('ranks that land on one GPU are refused', { ranks: 2, program: 'fail', options: {} }, /ranks 0, 1 are on the same GPU, GPU-.*shareGpus/),
];
