import { type Context, createContext } from '@wgops/core';
import { create } from 'webgpu';

/** Where cases run. `default-limits` is what a browser or another library hands over: a device with no extras. */
export const TARGET_NAMES = ['cpu', 'webgpu', 'default-limits'] as const;

export type TargetName = (typeof TARGET_NAMES)[number];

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
  const context = await createContext(name === 'default-limits' ? { device } : { backend: name });
  return {
    name,
    context,
    close(): void {
      context.dispose();
      device?.destroy();
    },
  };
}

/** Opens the named targets, by default all. */
export function openTargets(names: readonly TargetName[] = TARGET_NAMES): Promise<Target[]> {
  return Promise.all(names.map(openTarget));
}
