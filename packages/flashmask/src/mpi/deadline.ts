import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

const WATCHDOG = `
  const { seconds, message } = require('node:worker_threads').workerData;
  setTimeout(() => {
    try {
      require('node:fs').writeSync(2, message + '\\n');
    } finally {
      process.kill(process.pid, 'SIGKILL');
    }
  }, 1000 * seconds);`;

/**
 * Calls `work`, and if that takes more than `seconds`, prints `message` and kills the process. `work` blocks in foreign
 * code, where no timer of this thread can fire and nothing can interrupt it, so another thread keeps the time.
 */
export async function withDeadline<T>(seconds: number, message: string, work: () => T): Promise<T> {
  const workerData = { seconds, message };
  const watchdog = new Worker(WATCHDOG, { eval: true, execArgv: [], env: {}, workerData });
  await once(watchdog, 'online');
  try {
    return work();
  } finally {
    await watchdog.terminate();
  }
}
