import { type Context, createContext } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { create } from 'webgpu';

/** Where cases run, by back end. `default-limits` is what a browser or another library hands over: a device with no extras. */
const TARGETS = { cpu: ['cpu'], webgpu: ['webgpu', 'default-limits'], cuda: ['cuda'] } as const;

export const BACKEND_NAMES = Object.keys(TARGETS) as (keyof typeof TARGETS)[];
export const TARGET_NAMES = Object.values(TARGETS).flat();

export type TargetName = (typeof TARGET_NAMES)[number];

/** Those that need no real GPU. */
const USUAL_TARGETS: readonly TargetName[] = [...TARGETS.cpu, ...TARGETS.webgpu];

/** The targets that a command's `--backend` and `--target` flags name. With neither, those that need no real GPU. */
export function pickTargets({
  backend = [],
  target = [],
}: {
  backend?: string[];
  target?: string[];
}): readonly TargetName[] {
  const checkKnown = (what: string, names: readonly string[], known: readonly string[]): void => {
    const stranger = names.find((name) => !known.includes(name));
    if (stranger !== undefined) throw new Error(`there is no ${what} "${stranger}"; they are ${known.join(', ')}`);
  };
  checkKnown('back end', backend, BACKEND_NAMES);
  checkKnown('target', target, TARGET_NAMES);
  const named = [...target, ...BACKEND_NAMES.flatMap((name) => (backend.includes(name) ? TARGETS[name] : []))];
  return named.length > 0 ? TARGET_NAMES.filter((name) => named.includes(name)) : USUAL_TARGETS;
}

/** An open context of one kind. */
export interface Target {
  readonly name: TargetName;
  readonly context: Context;
  close(): void;
}

/** Held for the life of the process, which crashes if this object is collected while a device exists. */
let gpu: GPU | undefined;

/** A device with WebGPU's default limits and no optional feature. Throws if there is no adapter. */
export async function requestDefaultDevice(): Promise<GPUDevice> {
  gpu ??= create([]);
  const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) throw new Error('WebGPU found no adapter. `npm test` and `npm run conformance` set up a software one.');
  return adapter.requestDevice();
}

/** Opens a target. One that needs an adapter throws if there is none. */
export async function openTarget(name: TargetName): Promise<Target> {
  const device = name === 'default-limits' ? await requestDefaultDevice() : undefined;
  const context =
    name === 'cuda'
      ? await createContext({ backend: await openCuda() })
      : await createContext(name === 'default-limits' ? { device } : { backend: name });
  return {
    name,
    context,
    close(): void {
      context.dispose();
      device?.destroy();
    },
  };
}

/** Opens the named targets, by default all that need no real GPU. */
export function openTargets(names: readonly TargetName[] = USUAL_TARGETS): Promise<Target[]> {
  return Promise.all(names.map(openTarget));
}
