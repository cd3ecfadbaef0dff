import type { Backend } from './backend.js';
import { Context } from './context.js';
import { CpuBackend } from './cpu/backend.js';
import { argumentError, checkOptions, WgopsError } from './errors.js';
import { WebGpuBackend } from './webgpu/backend.js';
import { checkCoreLimits, requestDevice } from './webgpu/device.js';

/** Options of `createContext`. */
export interface ContextOptions {
  /** The back end to use. One that is named never falls back to another. */
  readonly backend?: 'webgpu' | 'cpu';
  /** A device to borrow, with whatever features and limits it has, but not one in compatibility mode. It outlives the context. */
  readonly device?: GPUDevice;
}

let hasWarned = false;

/** Makes a context on WebGPU if there is an adapter. Otherwise it uses the CPU back end, and warns once. */
export function createContext(options?: ContextOptions): Promise<Context<'webgpu' | 'cpu'>>;
/** Makes a context on a back end of your own, which it disposes of in the end. */
export function createContext<Name extends string>(options: { backend: Backend<object, Name> }): Promise<Context<Name>>;
export async function createContext(
  options: { backend?: string | Backend; device?: GPUDevice } = {},
): Promise<Context> {
  checkOptions('createContext', options, ['backend', 'device']);
  const { backend, device } = options;
  if (device !== undefined) {
    if (typeof device?.createComputePipeline !== 'function') {
      throw argumentError('INVALID_ARGUMENT', 'createContext', 'device', 'a GPUDevice', device);
    }
    if (backend !== undefined && backend !== 'webgpu') {
      throw argumentError('INVALID_ARGUMENT', 'createContext', 'backend', '"webgpu" when a device is given', backend);
    }
    checkCoreLimits(device);
    return new Context(await WebGpuBackend.open(device, { owned: false }));
  }
  if (backend === 'cpu') return new Context(new CpuBackend());
  if (typeof backend === 'object' && typeof backend?.execute === 'function') return new Context(backend);
  if (backend !== undefined && backend !== 'webgpu') {
    throw argumentError('INVALID_ARGUMENT', 'createContext', 'backend', '"webgpu", "cpu" or a Backend', backend);
  }

  const found = await requestDevice();
  if ('device' in found) return new Context(await WebGpuBackend.open(found.device, { owned: true }));
  if (backend === 'webgpu') throw new WgopsError('BACKEND_UNAVAILABLE', 'createContext', found.reason);
  if (!hasWarned) console.warn(`wgops: using the CPU back end, which is slow: ${found.reason}`);
  hasWarned = true;
  return new Context(new CpuBackend());
}
