// Finds NVIDIA's libraries, and says what to do where they are missing.
import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { WgopsError } from '@wgops/core';

/** The major versions of CUDA that we can use, best first, with the least driver and the wheels of each. */
const RELEASES = {
  13: { driver: 580, wheels: '"nvidia-cuda-nvrtc==13.*" "nvidia-cublas==13.*"' },
  12: { driver: 525, wheels: 'nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12' },
} as const;

type Major = keyof typeof RELEASES;

/** CUDA 13 compiles for nothing older than Turing. */
const OLDEST_ARCHITECTURE_OF_13 = 75;

const isWindows = process.platform === 'win32';

const FILE_NAMES = {
  NVRTC: (major: Major) => (isWindows ? `nvrtc64_${major}0_0.dll` : `libnvrtc.so.${major}`),
  cuBLASLt: (major: Major) => (isWindows ? `cublasLt64_${major}.dll` : `libcublasLt.so.${major}`),
};

/** Where to look for a library, and what it must work with. */
export interface Search {
  /** Folders or prefixes, separated as in `PATH`, to search in place of the usual ones. `WGOPS_CUDA_PATH` by default. */
  readonly libraryPath?: string;
  /** The newest CUDA that the driver runs, as `1000 * major + 10 * minor`. Any, by default. */
  readonly driverVersion?: number;
  /** The GPU's compute capability, as `10 * major + minor`. Any, by default. */
  readonly architecture?: number;
}

export function unavailable(detail: string, cause?: unknown): WgopsError {
  return new WgopsError('BACKEND_UNAVAILABLE', 'openCuda', detail, { cause });
}

export function formatVersion(version: number): string {
  return `${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
}

/** The paths in `folder` whose names match. None, if it cannot be listed. */
export function listMatches(folder: string, pattern: RegExp): string[] {
  try {
    return readdirSync(folder).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));
  } catch {
    return [];
  }
}

const split = (list = ''): string[] => list.split(delimiter).flatMap((path) => (path ? resolve(path) : []));

/** Environments that the user has chosen come first, and what is installed for the whole machine last. */
function usualPrefixes(): string[] {
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV, LD_LIBRARY_PATH, PATH } = process.env;
  const programs = isWindows ? ['python.exe', 'nvcc.exe'] : ['python3', 'nvcc'];
  const onPath = split(PATH).filter((folder) => programs.some((name) => existsSync(join(folder, name))));
  return [
    ...[CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV, LD_LIBRARY_PATH].flatMap((list) => split(list)),
    ...onPath.map((folder) => (/[\\/](bin|Scripts)$/.test(folder) ? dirname(folder) : folder)),
    join(homedir(), '.local'),
    ...(isWindows ? [] : ['/usr/local', '/usr/local/cuda', ...listMatches('/usr/local', /^cuda-\d/), '/opt/cuda']),
  ];
}

/** Where a toolkit, a conda prefix or a Python installation keeps the libraries. `prefix` may be such a folder itself. */
function foldersUnder(prefix: string): string[] {
  const own = isWindows ? ['bin', 'bin/x64', 'Library/bin', 'Lib/site-packages/torch/lib'] : ['lib64', 'lib'];
  const sites = [...listMatches(join(prefix, 'lib'), /^python3/), join(prefix, 'Lib')].flatMap((python) =>
    listMatches(python, /^(site|dist)-packages$/),
  );
  const wheels = [prefix, ...sites].flatMap((site) =>
    listMatches(join(site, 'nvidia'), /^(cu13|cuda_nvrtc|cublas|nccl)$/),
  );
  return [
    prefix,
    ...own.map((folder) => join(prefix, folder)),
    ...wheels.flatMap((wheel) => (isWindows ? ['bin', 'bin/x86_64'] : ['lib']).map((folder) => join(wheel, folder))),
  ];
}

/** The folders to try in turn, of which an empty one stands for the system's loader; and the same in words. */
export function placesToSearch(libraryPath: string | undefined = process.env.WGOPS_CUDA_PATH): {
  folders: string[];
  places: string;
} {
  const prefixes = [...new Set(libraryPath ? split(libraryPath) : usualPrefixes())];
  return {
    folders: [...prefixes.flatMap(foldersUnder), ...(libraryPath ? [] : [''])],
    places: `${prefixes.join(', ')}${libraryPath ? '' : " and the system loader's folders"}`,
  };
}

/**
 * Gives what `open` makes of the first copy of a library that it does not throw for. It gets a file's path, or in the
 * end a bare name for the system's loader.
 */
export function findLibrary<T>(library: keyof typeof FILE_NAMES, search: Search, open: (path: string) => T): T {
  const { libraryPath = process.env.WGOPS_CUDA_PATH, driverVersion = Infinity, architecture = Infinity } = search;
  const { folders, places } = placesToSearch(libraryPath);
  const refusals: string[] = [];
  for (const folder of folders) {
    for (const major of [13, 12] as const) {
      const path = join(folder, FILE_NAMES[library](major));
      if (folder && !existsSync(path)) continue;
      try {
        if (driverVersion >= 1000 * major) return open(path);
        const { driver } = RELEASES[major];
        throw new Error(`it needs driver ${driver} or later, and this one runs CUDA ${formatVersion(driverVersion)}`);
      } catch (error) {
        if (folder) refusals.push(`${path} will not do: ${(error as Error).message}.`);
      }
    }
  }
  const best = driverVersion >= 13_000 && architecture >= OLDEST_ARCHITECTURE_OF_13 ? 13 : 12;
  const sentences = [
    `found no ${library} of CUDA 12 or 13 that works here, in ${places}.`,
    ...new Set(refusals),
    `Install it with \`pip install ${RELEASES[best].wheels}\`, and`,
    libraryPath
      ? 'name its folder or prefix in libraryPath or WGOPS_CUDA_PATH, or unset them to search the usual places.'
      : 'if it lies elsewhere, set WGOPS_CUDA_PATH to its folder or prefix.',
  ];
  throw unavailable(sentences.join(' '));
}
