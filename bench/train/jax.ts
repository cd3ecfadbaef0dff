// Starts jax-js's process, and stops it when its time is up.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { Config } from '../../examples/train/config.js';

export interface JaxStep {
  readonly loss: number;
  readonly ms: number;
}

export interface JaxRun {
  /** Settles when the first step, which compiles, has ended, or the process has. */
  readonly compiled: Promise<unknown>;
  /** Lets it take the other steps, for at most `limitMs`. Gives all that it took, and rejects if it failed. */
  finish(limitMs: number): Promise<JaxStep[]>;
  stop(): void;
}

/** Starts `script` on a run. If it has not compiled in `limitMs`, it is stopped. */
export function startJax(script: URL, config: Config, limitMs: number): JaxRun {
  const child = fork(script, [JSON.stringify(config)], { stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
  const steps: JaxStep[] = [];
  let log = '';
  child.stderr?.on('data', (text) => {
    log = `${log}${text}`.slice(-1500);
  });
  child.on('message', (step: JaxStep) => steps.push(step));
  const stop = (): void => void child.kill('SIGKILL');
  const closed = once(child, 'close');
  const within = <T>(ms: number, work: Promise<T>): Promise<T> => {
    const timer = setTimeout(stop, ms);
    return work.finally(() => clearTimeout(timer));
  };
  return {
    compiled: within(limitMs, Promise.race([once(child, 'message'), closed])),
    stop,
    async finish(ms: number): Promise<JaxStep[]> {
      // A message to a process that has ended shows in its exit status.
      child.send('go', () => {});
      const [status] = await within(ms, closed);
      if (status !== 0 && !child.killed) throw new Error(`jax-js ended early\n${log}`);
      return steps;
    },
  };
}
