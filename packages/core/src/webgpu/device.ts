import { loadGpu } from '#dawn';
import { MATRIX_FEATURES } from '../kernel/matrix.js';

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
export async function requestDevice(): Promise<{ device: GPUDevice } | { problem: string }> {
  const gpu = globalThis.navigator?.gpu ?? (await loadGpu());
  if (typeof gpu === 'string') return { problem: gpu };
  try {
    const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
    if (!adapter) {
      return { problem: 'WebGPU found no adapter. Install or update a Vulkan, Metal or Direct3D 12 driver.' };
    }
    const device = await adapter.requestDevice({
      requiredFeatures: MATRIX_FEATURES.filter((feature) => adapter.features.has(feature)) as GPUFeatureName[],
      requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    });
    return { device };
  } catch (error) {
    return { problem: `WebGPU gave no device (${(error as Error).message}). Update the GPU's driver.` };
  }
}
