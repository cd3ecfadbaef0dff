// The two usual sides of a case.
import type { DeviceSide, Side } from './case.js';
import { type Bench, type DeviceKind, onDevice } from './devices.js';
import type { Figures } from './results.js';
import { type Pace, SHORT_CALLS, timeCalls } from './timing.js';

/** Our calls, with their inputs on the device. */
export interface Job {
  /** The calls to time, by the name of the figure. Their results are freed after each one. */
  readonly calls: Readonly<Record<string, () => unknown>>;
  /** Whatever else was measured. */
  readonly figures?: Figures;
  /** Makes the calls, and gives the relative error of a sample of their results against float64. */
  error(): Promise<number>;
}

interface OurOptions {
  readonly tolerance: number;
  readonly pace?: Pace;
  readonly device?: DeviceKind;
}

/** Our side. The job is opened to be checked, and again to be timed: its inputs are seeded, so the bits are the same. */
export function ours(open: (bench: Bench) => Promise<Job>, options: OurOptions): DeviceSide {
  const { tolerance, pace = SHORT_CALLS, device = 'best' } = options;
  return {
    isOnDevice: true,
    backend: device === 'plain' ? 'webgpu' : undefined,
    check: () => onDevice(device, async (bench) => ({ error: await (await open(bench)).error(), tolerance })),
    time: (pacer) =>
      onDevice(device, async (bench) => {
        const job = await open(bench);
        const figures = { ...job.figures };
        for (const [name, call] of Object.entries(job.calls)) {
          figures[name] = await pacer.paced(pace, (own) => timeCalls(bench.context, call, own));
        }
        return figures;
      }),
  };
}

interface PeerOptions {
  readonly tolerance: number;
  readonly pace?: Pace;
  /** The cases that share a compiled kernel; by default all of the module's. */
  readonly group?: string;
}

/** PyTorch's side: `prepare(draw, **args)` of `peers/MODULE.py`. See `peers/harness.py`. */
export function pytorch(module: string, args: () => object, options: PeerOptions): Side {
  const { tolerance, pace = SHORT_CALLS, group = module } = options;
  return {
    check: (rig) =>
      rig.inPython(group, async (child, device) => {
        const error = await child.call<number>('harness.check', { module, device, args: args() });
        return { error, tolerance };
      }),
    time: (rig) =>
      rig.inPython(group, (child, device) =>
        rig.pacer.paced(pace, (own) =>
          child.call<Figures>('harness.measure', { module, device, args: args(), pace: own }),
        ),
      ),
  };
}
