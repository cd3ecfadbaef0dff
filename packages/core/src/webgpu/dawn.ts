/** Without these toggles Dawn hides subgroup matrices, and f16 on NVIDIA GPUs. */
const TOGGLES = 'enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia';

/** Held for the life of the process, which crashes if this object is collected while a device exists. */
let gpu: GPU | undefined;

/** Node's WebGPU, from the optional `webgpu` package, or why there is none. */
export async function loadGpu(): Promise<GPU | string> {
  try {
    const { create } = await import('webgpu');
    gpu ??= create([TOGGLES]);
    return gpu;
  } catch (error) {
    if ((error as { code?: string }).code === 'ERR_MODULE_NOT_FOUND') {
      return 'Node has no WebGPU of its own. Install it with `npm install webgpu`.';
    }
    const needs = 'It must be installed for this platform, and on Linux needs glibc 2.34 and GLIBCXX 3.4.30.';
    return `the webgpu package does not load here (${(error as Error).message}). ${needs}`;
  }
}

let gc: (() => void) | undefined = globalThis.gc;

/** Runs a full garbage collection. Node offers that only to contexts which are made while a flag is set. */
export async function collectGarbage(): Promise<void> {
  if (!gc) {
    const [v8, vm] = await Promise.all([import('node:v8'), import('node:vm')]);
    v8.setFlagsFromString('--expose-gc');
    gc = vm.runInNewContext('globalThis.gc');
    v8.setFlagsFromString('--no-expose-gc');
  }
  gc?.();
}
