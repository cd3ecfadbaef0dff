import { WgopsError } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { type CudaBackend, StreamBackend } from './backend.js';
import { CubinCache, defaultCacheDirectory } from './cubin-cache.js';
import { loadCublas } from './cublas.js';
import { type Gpu, gpusOf, loadDriver } from './driver.js';
import { formatVersion, unavailable } from './libraries.js';
import { loadNvrtc } from './nvrtc.js';
import { detailOf, Stream } from './stream.js';

/** Options of `openCuda`. */
export interface CudaOptions {
  /** The GPU's number in `listGpus`; 0 by default. */
  readonly device?: number;
  /**
   * Where NVRTC and cuBLASLt are: folders or prefixes, separated as in `PATH`. Nothing else is then searched. By default
   * it is `WGOPS_CUDA_PATH`, if that is set.
   */
  readonly libraryPath?: string;
  /**
   * The folder that keeps compiled kernels, or `false` to keep none. By default it is `WGOPS_CACHE_DIR`, or else `wgops`
   * in `XDG_CACHE_HOME` or `~/.cache`.
   */
  readonly cacheDirectory?: string | false;
}

/** The NVIDIA GPUs that this process can use. None, where there is no driver that works: `openCuda` says why. */
export function listGpus(): Gpu[] {
  try {
    return gpusOf(loadDriver().driver);
  } catch (error) {
    if (error instanceof WgopsError) return [];
    throw error;
  }
}

/**
 * Opens a GPU as a back end for `createContext`. Rejects with `BACKEND_UNAVAILABLE` if the driver, the GPU, NVRTC or
 * cuBLASLt is missing, and says what was searched and how to install it.
 */
export async function openCuda(options: CudaOptions = {}): Promise<CudaBackend> {
  checkOptions('openCuda', options, ['device', 'libraryPath', 'cacheDirectory']);
  const { device = 0, libraryPath, cacheDirectory = defaultCacheDirectory() } = options;
  checkInteger('openCuda', 'device', device, 0);
  if (libraryPath !== undefined && typeof libraryPath !== 'string') {
    throw argumentError('INVALID_ARGUMENT', 'openCuda', 'libraryPath', 'a string', libraryPath);
  }
  if (cacheDirectory !== false && !(typeof cacheDirectory === 'string' && cacheDirectory)) {
    throw argumentError('INVALID_ARGUMENT', 'openCuda', 'cacheDirectory', 'a path or false', cacheDirectory);
  }

  const { driver, version } = loadDriver();
  const gpus = gpusOf(driver);
  const gpu = gpus[device];
  if (!gpu) {
    const known = gpus.map((each) => `${each.device} (${each.name})`).join(', ') || 'none';
    throw unavailable(`there is no GPU ${device}. Those that CUDA_VISIBLE_DEVICES leaves are ${known}.`);
  }
  const search = { libraryPath, driverVersion: version, architecture: gpu.architecture };
  const nvrtc = loadNvrtc(search);
  const cublas = loadCublas(search);
  const cache = cacheDirectory ? new CubinCache(cacheDirectory) : undefined;
  const description = `${gpu.name}, CUDA driver ${formatVersion(version)}, NVRTC ${nvrtc.version}`;

  let stream: Stream | undefined;
  try {
    stream = new Stream(driver, device);
    return new StreamBackend(stream, { gpu, description, nvrtc, cublas, cache });
  } catch (cause) {
    stream?.dispose();
    if (!(cause instanceof WgopsError) || cause.code === 'OUT_OF_MEMORY') throw cause;
    throw unavailable(`${gpu.name} cannot be used: ${detailOf(cause)}`, cause);
  }
}
