import { loadGpu } from '#dawn';
import { WgopsError } from '../errors.js';
import { MATRIX_FEATURES } from './matrix-units.js';

/** The limits that kernels can put to use. A device gets only the defaults unless it asks for more. */
const LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
] as const;

/** A device with all that the adapter offers our kernels, or the reason there is none and its remedy. */
export async function requestDevice(): Promise<{ device: GPUDevice } | { reason: string }> {
  const gpu = globalThis.navigator?.gpu ?? (await loadGpu());
  if (typeof gpu === 'string') return { reason: gpu };
  try {
    const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
    if (!adapter) {
      return { reason: 'WebGPU found no adapter. Install or update a Vulkan, Metal or Direct3D 12 driver.' };
    }
    const device = await adapter.requestDevice({
      requiredFeatures: MATRIX_FEATURES.filter((feature) => adapter.features.has(feature)) as GPUFeatureName[],
      requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    });
    return { device };
  } catch (error) {
    return { reason: `WebGPU gave no device (${(error as Error).message}). Update the GPU's driver.` };
  }
}

/** What every core device allows a workgroup, and so what the kernels assume. */
const CORE_THREADS = 256;

/**
 * Refuses a device in compatibility mode. Its limits are what tell: the feature `core-features-and-limits` is also
 * missing from core devices of implementations that have no such mode, such as Deno.
 */
export function checkCoreLimits({ limits }: GPUDevice): void {
  const threads = Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX);
  if (threads >= CORE_THREADS) return;
  const detail =
    `device must not be in compatibility mode: it allows ${threads} threads in a workgroup, and the kernels need ` +
    `${CORE_THREADS}. Request its adapter without featureLevel: "compatibility"`;
  throw new WgopsError('INVALID_ARGUMENT', 'createContext', detail);
}
