// A Python process that answers each line of JSON with one.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

/** From the repository's root, where npm runs its scripts: a bundle of this file has no folder of its own to go by. */
const PEERS = 'bench/peers';

export interface Worker {
  /** Sends a line of JSON and waits for one. It rejects if the process ends first, or takes longer than `limitMs`. */
  ask<Answer>(request: unknown, limitMs: number): Promise<Answer>;
  stop(): void;
}

/** Starts `bench/peers/NAME.py`. If there is no Python, every answer is `{ absent }`, with the reason. */
export function startWorker(name: string): Worker {
  // With a process for each kernel, pools of compilers and of threads would only fight over the cores.
  const env = {
    ...process.env,
    TORCHINDUCTOR_COMPILE_THREADS: '1',
    OMP_NUM_THREADS: '1',
    PYTHONDONTWRITEBYTECODE: '1',
  };
  const child = spawn(process.env.WGOPS_PYTHON ?? 'python3', [`${PEERS}/${name}.py`], { env });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let log = '';
  let missing: Error | undefined;
  child.stderr.on('data', (text) => {
    log = `${log}${text}`.slice(-1500);
  });
  child.on('error', (error) => {
    missing = error;
  });
  // A write to a process that has ended shows as a missing answer.
  child.stdin.on('error', () => {});
  const closed = new Promise((resolve) => child.on('close', resolve));
  const stop = (): void => void child.kill('SIGKILL');
  return {
    stop,
    async ask<Answer>(request: unknown, limitMs: number): Promise<Answer> {
      const timer = setTimeout(stop, limitMs);
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const line = await lines.next().finally(() => clearTimeout(timer));
      if (!line.done) return JSON.parse(line.value);
      if (child.killed) throw new Error(`no answer in ${limitMs / 1000} s\n${log}`);
      await closed;
      if (missing) return { absent: missing.message } as Answer;
      throw new Error(`Python ended early\n${log}`);
    },
  };
}
