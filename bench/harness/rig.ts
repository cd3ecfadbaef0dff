import { type Context, createContext, type Scope } from '@wgops/core';
import { requestDefaultDevice } from '../../tools/conformance/targets.js';
import { type Child, nodeChild, pythonChild } from './child.js';
import { Pool } from './pool.js';
import { type Pace, SMOKE } from './timing.js';

/** A GPU's clock drops while it idles, and is slow to rise again. */
const PAUSE = { longerThanMs: 400, warmMs: 1000 };

/** `plain` has WebGPU's default limits and no optional feature, as in a browser. */
export type DeviceKind = 'best' | 'plain';

/** Where a case keeps its tensors. */
export interface Bench {
  readonly context: Context;
  readonly scope: Scope;
}

/** What the cases share: our contexts, the peers' processes, and the GPU's warmth. */
export class Rig {
  /** A smoke test, in which PyTorch runs on the CPU. */
  quick = false;
  /** Work that is still queued at this time, by `performance.now()`, is refused. */
  deadline: number = Number.POSITIVE_INFINITY;
  /** Of the peers that have answered. */
  readonly versions: Record<string, string> = {};

  private readonly contexts = new Map<DeviceKind, Context>();
  private readonly pythons: Pool;
  private readonly nodes = new Pool(3, nodeChild);
  private turn: Promise<unknown> = Promise.resolve();
  private lastBusy = Number.NEGATIVE_INFINITY;

  /** PyTorch gets at most `jobs` processes. */
  constructor(jobs: number) {
    this.pythons = new Pool(jobs, pythonChild);
  }

  /** Lends `use` a context once earlier users are done with theirs, and then frees what is in the scope. */
  onDevice<T>(kind: DeviceKind, use: (bench: Bench) => Promise<T>): Promise<T> {
    const result = this.turn.then(() => this.lend(kind, use));
    this.turn = result.catch(() => {});
    return result;
  }

  /** Lends `use` the Python process of a group of cases. It serves `peers/*.py`. */
  inPython<T>(group: string, use: (child: Child, device: 'cpu' | 'cuda') => Promise<T>): Promise<T> {
    return this.pythons.run(group, async (child) => {
      this.checkDeadline();
      const device = this.quick ? 'cpu' : 'cuda';
      if (!this.versions.PyTorch) Object.assign(this.versions, await child.call('harness.versions', { device }));
      return use(child, device);
    });
  }

  /** Lends `use` the Node process of a group of cases. It serves `worker.ts`. */
  inNode<T>(group: string, use: (child: Child) => Promise<T>): Promise<T> {
    return this.nodes.run(group, async (child) => {
      this.checkDeadline();
      return use(child);
    });
  }

  /** Runs a timing at the `usual` pace, but with a longer warming if the GPU has been idle. */
  async paced<T>(usual: Pace, time: (pace: Pace) => Promise<T>): Promise<T> {
    const hasPaused = performance.now() - this.lastBusy > PAUSE.longerThanMs;
    const warmMs = Math.max(usual.warmMs, hasPaused ? PAUSE.warmMs : 0);
    const result = await time(this.quick ? SMOKE : { ...usual, warmMs });
    this.lastBusy = performance.now();
    return result;
  }

  dispose(): void {
    this.pythons.stop();
    this.nodes.stop();
    for (const context of this.contexts.values()) context.dispose();
  }

  private checkDeadline(): void {
    if (performance.now() > this.deadline) throw new Error('the time limit came before its turn');
  }

  private async lend<T>(kind: DeviceKind, use: (bench: Bench) => Promise<T>): Promise<T> {
    this.checkDeadline();
    const context =
      this.contexts.get(kind) ??
      (await createContext(kind === 'best' ? { backend: 'webgpu' } : { device: await requestDefaultDevice() }));
    this.contexts.set(kind, context);
    const scope = context.createScope();
    try {
      const result = await use({ context, scope }).finally(() => scope.dispose());
      await context.sync();
      return result;
    } catch (error) {
      // The device may be lost, so the next case gets a new one.
      this.contexts.delete(kind);
      context.dispose();
      throw error;
    }
  }
}
