// A process that calls its functions on request: `peers/serve.py` or `worker.ts`. Each line of JSON is answered by one.
import { type ChildProcess, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT, WORKER_SCRIPT } from '../root.js';
import { Absent } from './case.js';

const CALL_LIMIT_MS = 300_000;
const LOG_LENGTH = 1500;

/** After an answer that `isLast` the process ends, since its device is of no more use. */
interface Answer {
  readonly result?: unknown;
  readonly absent?: string;
  readonly failed?: string;
  readonly isLast?: boolean;
}

interface Running {
  readonly process: ChildProcess;
  readonly lines: AsyncIterator<string>;
  /** Settles at its end, with the reason if it never started. */
  readonly ended: Promise<Error | undefined>;
  log: string;
}

/** Starts at the first call, and again at the next one if it has ended. It takes one call at a time. */
export class Child {
  private running?: Running;

  constructor(
    private readonly command: readonly string[],
    private readonly env: Readonly<Record<string, string>> = {},
  ) {}

  /** The result of the function `name`. It rejects if that throws, or if the process ends or takes too long. */
  async call<Result>(name: string, args: object = {}): Promise<Result> {
    this.running ??= this.start();
    const { running } = this;
    const timer = setTimeout(() => this.stop(), CALL_LIMIT_MS);
    running.process.stdin?.write(`${JSON.stringify({ name, args })}\n`);
    const line = await running.lines.next().finally(() => clearTimeout(timer));
    if (line.done) {
      const wasStopped = running.process.killed;
      this.stop();
      const missing = await running.ended;
      if (missing) throw new Absent(`cannot start ${this.command[0]}: ${missing.message}`);
      throw new Error(`${running.log}\n${name} ${wasStopped ? 'reached a time limit' : 'ended its process'}`.trim());
    }
    const { result, absent, failed, isLast }: Answer = JSON.parse(line.value);
    if (isLast) this.stop();
    if (absent !== undefined) throw new Absent(absent);
    if (failed !== undefined) throw new Error(failed);
    return result as Result;
  }

  stop(): void {
    this.running?.process.kill('SIGKILL');
    this.running = undefined;
  }

  private start(): Running {
    const [program, ...args] = this.command;
    const child = spawn(program, args, { env: { ...process.env, ...this.env } });
    const running: Running = {
      process: child,
      lines: createInterface({ input: child.stdout })[Symbol.asyncIterator](),
      ended: new Promise((resolve) => child.on('error', resolve).on('exit', () => resolve(undefined))),
      log: '',
    };
    child.stderr.on('data', (text) => {
      running.log = `${running.log}${text}`.slice(-LOG_LENGTH);
    });
    // A write to a process that has ended shows as a missing answer.
    child.stdin.on('error', () => {});
    return running;
  }
}

/** Serves the functions of `bench/peers`, by names such as `attention.check`. */
export function pythonChild(): Child {
  // With a process for each core, pools of compilers and of threads would only fight over them.
  const env = { TORCHINDUCTOR_COMPILE_THREADS: '1', OMP_NUM_THREADS: '1', PYTHONDONTWRITEBYTECODE: '1' };
  return new Child([process.env.WGOPS_PYTHON ?? 'python3', join(ROOT, 'bench/peers/serve.py')], env);
}

/** Serves the functions of `worker.ts`. */
export function nodeChild(env?: Readonly<Record<string, string>>): Child {
  return new Child([process.execPath, ...process.execArgv, WORKER_SCRIPT], env);
}

/** Calls a function of `worker.ts` in a process that does nothing else. */
export function callInNewProcess<Result>(
  env: Readonly<Record<string, string>>,
  name: string,
  args: object,
): Promise<Result> {
  const child = nodeChild(env);
  return child.call<Result>(name, args).finally(() => child.stop());
}
