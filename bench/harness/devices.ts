import { type Context, createContext, type Scope } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { requestDefaultDevice } from '@wgops/testing/targets';
import { OWN_BACKEND } from './backends.js';

/** `best` is on this process's back end. `plain` has WebGPU's default limits and no optional feature, as in a browser. */
export type DeviceKind = 'best' | 'plain';

/** Where a case keeps its tensors. */
export interface Bench {
  readonly context: Context;
  readonly scope: Scope;
}

/** They last from case to case, and so do the shaders that they compiled. */
const contexts = new Map<DeviceKind, Context>();

export async function openContext(kind: DeviceKind): Promise<Context> {
  if (kind === 'plain') return createContext({ device: await requestDefaultDevice() });
  return OWN_BACKEND === 'cuda' ? createContext({ backend: await openCuda() }) : createContext({ backend: 'webgpu' });
}

/** Lends `use` this process's context, and then frees what is in the scope. */
export async function onDevice<T>(kind: DeviceKind, use: (bench: Bench) => Promise<T>): Promise<T> {
  const context = contexts.get(kind) ?? (await openContext(kind));
  contexts.set(kind, context);
  const scope = context.createScope();
  try {
    const result = await use({ context, scope }).finally(() => scope.dispose());
    await context.sync();
    return result;
  } catch (error) {
    // The device may be lost, so the next case gets a new one.
    contexts.delete(kind);
    context.dispose();
    throw error;
  }
}
