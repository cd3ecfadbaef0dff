import { type BackendName, environmentFor } from './backends.js';
import { type Child, nodeChild, pythonChild } from './child.js';
import { Pool } from './pool.js';
import { Pacer } from './timing.js';

/** For each of PyTorch's. Our shaders compile sooner than its kernels do. */
const OUR_PROCESSES = 0.4;

/** The processes that do a run's work. Each task names a group, whose tasks all go to one process. */
export class Rig {
  readonly pacer: Pacer;
  /** Of the peers that have answered. */
  readonly versions: Record<string, string> = {};
  /** Those of `apart` are added as they are needed. */
  private readonly pools: Record<string, Pool>;

  /** In a `quick` run, a smoke test, PyTorch is on the CPU. It gets at most `jobs` processes. */
  constructor(
    readonly quick: boolean,
    jobs: number,
    readonly backends: readonly BackendName[],
  ) {
    this.pacer = new Pacer(quick);
    this.pools = { python: new Pool(jobs, pythonChild) };
    for (const backend of backends) {
      this.pools[backend] = new Pool(Math.ceil(OUR_PROCESSES * jobs), () => nodeChild(environmentFor(backend)));
    }
  }

  /** Lends `use` a process that serves `peers/*.py`. */
  inPython<T>(group: string, use: (child: Child, device: 'cpu' | 'cuda') => Promise<T>): Promise<T> {
    return this.pools.python.run(group, async (child) => {
      const device = this.quick ? 'cpu' : 'cuda';
      if (!this.versions.PyTorch) Object.assign(this.versions, await child.call('harness.versions', { device }));
      return use(child, device);
    });
  }

  /** Calls a function of `worker.ts` in a process that has our contexts. */
  onDevice<T>(backend: BackendName, group: string, name: string, args: object): Promise<T> {
    return this.pools[backend].run(group, (child) => child.call(name, args));
  }

  /** Calls a function of `worker.ts` in a process that only its group uses. By default that is its module. */
  apart<T>(name: string, args?: object, group: string = name.split('.')[0]): Promise<T> {
    this.pools[group] ??= new Pool(1, nodeChild);
    return this.pools[group].run(group, (child) => child.call(name, args));
  }

  /** Fails every task that has not ended. */
  interrupt(): void {
    for (const pool of Object.values(this.pools)) pool.interrupt();
  }

  dispose(): void {
    for (const pool of Object.values(this.pools)) pool.stop();
  }
}
