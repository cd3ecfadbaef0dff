// The CUDA driver API, as far as we use it, and the GPUs that it lists.
import { formatVersion, unavailable } from './libraries.js';
import { bind, checked, type Functions, koffi, loadShared, outInt, outLong, textOf } from './native.js';

/** All are in CUDA 12.0. A device's address is a `uint64`. */
export const DRIVER_SYMBOLS = {
  cuInit: 'uint',
  cuDriverGetVersion: 'void*',
  cuGetErrorName: 'int, void*',
  cuGetErrorString: 'int, void*',

  cuDeviceGetCount: 'void*',
  cuDeviceGet: 'void*, int',
  cuDeviceGetName: 'void*, int, int',
  cuDeviceGetUuid_v2: 'void*, int',
  cuDeviceTotalMem_v2: 'void*, int',
  cuDeviceGetAttribute: 'void*, int, int',
  cuDevicePrimaryCtxRetain: 'void*, int',
  cuCtxSetCurrent: 'void*',

  cuStreamCreateWithPriority: 'void*, uint, int',
  cuStreamWaitEvent: 'void*, void*, uint',
  cuStreamQuery: 'void*',
  cuStreamSynchronize: 'void*',
  cuStreamDestroy_v2: 'void*',
  cuEventCreate: 'void*, uint',
  cuEventRecord: 'void*, void*',
  cuEventQuery: 'void*',
  cuEventSynchronize: 'void*',
  cuEventDestroy_v2: 'void*',

  cuMemPoolCreate: 'void*, void*',
  cuMemPoolSetAttribute: 'void*, int, void*',
  cuMemPoolGetAttribute: 'void*, int, void*',
  cuMemPoolTrimTo: 'void*, size_t',
  cuMemPoolDestroy: 'void*',
  cuMemAllocFromPoolAsync: 'void*, size_t, void*, void*',
  cuMemFreeAsync: 'uint64, void*',
  cuMemHostAlloc: 'void*, size_t, uint',
  cuMemFreeHost: 'void*',
  cuPointerGetAttribute: 'void*, int, uint64',
  cuMemcpyHtoDAsync_v2: 'uint64, void*, size_t, void*',
  cuMemcpyDtoHAsync_v2: 'void*, uint64, size_t, void*',
  cuMemcpyDtoDAsync_v2: 'uint64, uint64, size_t, void*',
  cuMemsetD32Async: 'uint64, uint, size_t, void*',

  cuModuleLoadData: 'void*, void*',
  cuModuleGetFunction: 'void*, void*, str',
  cuModuleUnload: 'void*',
  cuFuncSetAttribute: 'void*, int, int',
  cuLaunchKernel: 'void*, uint, uint, uint, uint, uint, uint, uint, void*, void*, void*',
  cuStreamBeginCapture_v2: 'void*, int',
  cuStreamEndCapture: 'void*, void*',
  cuGraphInstantiateWithFlags: 'void*, void*, uint64',
  cuGraphDestroy: 'void*',
  cuGraphLaunch: 'void*, void*',
  cuGraphExecDestroy: 'void*',
  cuTensorMapEncodeTiled: 'void*, int, uint, void*, void*, void*, void*, void*, int, int, int, int',
};

export type Driver = Functions<typeof DRIVER_SYMBOLS>;

export const CUDA_ERROR_OUT_OF_MEMORY = 2;
export const CUDA_ERROR_NOT_READY = 600;
const CUDA_ERROR_NO_DEVICE = 100;

const CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
const CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
const CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;

const INSTALL_DRIVER = "Install NVIDIA's driver, 525 or later; on Ubuntu, with `sudo ubuntu-drivers install`.";

/** An NVIDIA GPU. */
export interface Gpu {
  /** Its number among those that `CUDA_VISIBLE_DEVICES` leaves, which `openCuda` takes as `device`. */
  readonly device: number;
  /** Its model. */
  readonly name: string;
  /** Its name in every process, as `nvidia-smi -L` prints it. */
  readonly uuid: string;
  /** Its compute capability as `10 * major + minor`: 90 for Hopper. */
  readonly architecture: number;
  /** The number of its streaming multiprocessors. */
  readonly multiprocessors: number;
  /** All of its memory. */
  readonly memoryBytes: number;
  /** Its L2 cache. */
  readonly l2Bytes: number;
  /** The most shared memory that a block can have. */
  readonly sharedBytes: number;
}

/** A status in words, as in `CUDA_ERROR_OUT_OF_MEMORY (out of memory)`. */
export function describeStatus(driver: Driver, status: number): string {
  const [name, text] = [driver.cuGetErrorName, driver.cuGetErrorString].map((get) =>
    outLong((out) => get(status, out)),
  );
  return name && text ? `${koffi().decode.string(name)} (${koffi().decode.string(text)})` : `error ${status}`;
}

/** The driver's functions, throwing `BACKEND_UNAVAILABLE`. */
export function duringSetUp(driver: Driver): Record<keyof Driver, (...args: unknown[]) => void> {
  return checked(driver, (status, name) => unavailable(`${name} gave ${describeStatus(driver, status)}`));
}

/** Loads and starts the driver. Its version is that of the newest CUDA that it runs, as `1000 * major + 10 * minor`. */
export function loadDriver(): { driver: Driver; version: number } {
  const path = process.env.WGOPS_CUDA_DRIVER || (process.platform === 'win32' ? 'nvcuda.dll' : 'libcuda.so.1');
  let version: number;
  try {
    version = outInt(bind(loadShared(path), { cuDriverGetVersion: 'void*' }).cuDriverGetVersion);
  } catch (cause) {
    const remedy = `${INSTALL_DRIVER} If the system's loader does not find it, set WGOPS_CUDA_DRIVER to its path.`;
    throw unavailable(
      `there is no NVIDIA driver: ${path} did not load (${(cause as Error).message}). ${remedy}`,
      cause,
    );
  }
  // Before the other functions are looked up, since an older driver lacks some.
  if (version < 12_000) throw unavailable(`${path} runs CUDA ${formatVersion(version)}, not 12. ${INSTALL_DRIVER}`);
  const driver = bind(loadShared(path), DRIVER_SYMBOLS);
  const status = driver.cuInit(0);
  if (status === 0) return { driver, version };
  const { CUDA_VISIBLE_DEVICES: visible } = process.env;
  const hidden = visible === undefined ? '' : `, with CUDA_VISIBLE_DEVICES set to "${visible}"`;
  throw unavailable(
    status === CUDA_ERROR_NO_DEVICE
      ? `the driver ${path} found no GPU${hidden}. Check with \`nvidia-smi -L\`; a container needs \`--gpus all\`.`
      : `the driver ${path} did not start: ${describeStatus(driver, status)}. Check it with \`nvidia-smi\`.`,
  );
}

export function gpusOf(driver: Driver): Gpu[] {
  const cu = duringSetUp(driver);
  return Array.from({ length: outInt(cu.cuDeviceGetCount) }, (_, device) => {
    const handle = outInt((out) => cu.cuDeviceGet(out, device));
    const attribute = (which: number): number => outInt((out) => cu.cuDeviceGetAttribute(out, which, handle));
    const [name, uuid] = [Buffer.alloc(256), Buffer.alloc(16)];
    cu.cuDeviceGetName(name, name.length, handle);
    cu.cuDeviceGetUuid(uuid, handle);
    return {
      device,
      name: textOf(name),
      uuid: uuid.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, 'GPU-$1-$2-$3-$4-'),
      architecture:
        10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
        attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      memoryBytes: Number(outLong((out) => cu.cuDeviceTotalMem(out, handle))),
      l2Bytes: attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
      sharedBytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    };
  });
}
