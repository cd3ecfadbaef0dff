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
  /**
   * The GPU's number in `listGpus`. By default it is 0; or under `mpiexec` or `srun`, the process's place on its host,
   * modulo the number of GPUs that it can see.
   */
  readonly device?: number;
  /**
   * Where NVRTC, cuBLASLt and NCCL are: folders or prefixes, separated as in `PATH`. Nothing else is then searched. By default
   * it is `WGOPS_CUDA_PATH`, if that is set.
   */
  readonly libraryPath?: string;
  /**
   * The folder that keeps compiled kernels, or `false` to keep none. By default it is `WGOPS_CACHE_DIR`, or else `wgops`
   * in `XDG_CACHE_HOME` or `~/.cache`.
   */
  readonly cacheDirectory?: string | false;
}

/** Set by Open MPI, by MPICH and Intel MPI, by MVAPICH, and by Slurm. That is last, since `mpiexec` may run under it. */
const LOCAL_RANK_VARIABLES = [
  'OMPI_COMM_WORLD_LOCAL_RANK',
  'MPI_LOCALRANKID',
  'MV2_COMM_WORLD_LOCAL_RANK',
  'SLURM_LOCALID',
];

function placeOnHost(): number {
  return Number(LOCAL_RANK_VARIABLES.map((name) => process.env[name] ?? '').find((value) => /^\d+$/.test(value)) ?? 0);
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
  const { libraryPath, cacheDirectory = defaultCacheDirectory() } = options;
  if (options.device !== undefined) checkInteger('openCuda', 'device', options.device, 0);
  if (libraryPath !== undefined && typeof libraryPath !== 'string') {
    throw argumentError('INVALID_ARGUMENT', 'openCuda', 'libraryPath', 'a string', libraryPath);
  }
  if (cacheDirectory !== false && !(typeof cacheDirectory === 'string' && cacheDirectory)) {
    throw argumentError('INVALID_ARGUMENT', 'openCuda', 'cacheDirectory', 'a path or false', cacheDirectory);
  }

  const { driver, version } = loadDriver();
  const gpus = gpusOf(driver);
  const { device = placeOnHost() % Math.max(gpus.length, 1) } = options;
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
    return new StreamBackend(stream, { gpu, description, nvrtc, cublas, cache, search });
  } catch (cause) {
    stream?.dispose();
    if (!(cause instanceof WgopsError) || cause.code === 'OUT_OF_MEMORY') throw cause;
    throw unavailable(`${gpu.name} cannot be used: ${detailOf(cause)}`, cause);
  }
}
