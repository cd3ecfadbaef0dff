import { existsSync, realpathSync } from 'node:fs';
import { machine } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { WgopsError } from '@wgops/core';
import type { LibraryHandle } from 'koffi';
import { messageOf } from '../parallel/communicator.js';

export type Koffi = typeof import('koffi');

/** An MPI library that is loaded but not started. */
export interface Library {
  readonly koffi: Koffi;
  readonly handle: LibraryHandle;
  readonly path: string;
  /** Whose values its handles and constants have. */
  readonly abi: 'mpich' | 'openMpi' | 'standard';
}

/** In order of preference. Debian renames MPICH's library, so that Open MPI's can lie beside it. */
function fileNames(): string[] {
  const [mpich, openMpi, others] =
    process.platform === 'darwin'
      ? [['libmpi.12.dylib'], ['libmpi.40.dylib'], ['libmpi_abi.dylib', 'libmpi.dylib']]
      : [['libmpich.so.12', 'libmpi.so.12'], ['libmpi.so.40'], ['libmpi_abi.so.1', 'libmpi_abi.so', 'libmpi.so']];
  return process.env.OMPI_COMM_WORLD_SIZE ? [...openMpi, ...others, ...mpich] : [...mpich, ...openMpi, ...others];
}

/** koffi's stacks are fixed once it has loaded a library, and NVRTC needs this much of them later. */
const STACK_BYTES = 8 * 2 ** 20;

const RTLD_NOW = 2;

/** `MPI_MAX_LIBRARY_VERSION_STRING`, at its largest. */
const VERSION_BYTES = 8192;

const REMEDY = 'Install MPICH or Open MPI, or set WGOPS_MPI_LIBRARY to the path of the library.';

export function unavailable(detail: string, cause?: unknown): WgopsError {
  return new WgopsError('BACKEND_UNAVAILABLE', 'runWithMpi', detail, { cause });
}

async function loadKoffi(): Promise<Koffi> {
  try {
    return await import('koffi');
  } catch (cause) {
    throw unavailable('MPI is called through the koffi package, which did not load. Run `npm install koffi`.', cause);
  }
}

/** The installations of the launcher that started this process, and of the first one on `PATH`. */
function launcherPrefixes(): string[] {
  const parent = `/proc/${process.ppid}/exe`;
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'mpiexec'));
  return [parent, onPath.find(existsSync)].flatMap((program) => {
    if (!program || !existsSync(program)) return [];
    const folder = dirname(realpathSync(program));
    return existsSync(join(folder, 'mpiexec')) ? dirname(folder) : [];
  });
}

/** A library works only under its own launcher, so those beside one come before the system loader's choice. */
function candidates(): string[] {
  const folders = launcherPrefixes().flatMap((prefix) =>
    ['lib', 'lib64', 'lib/release', `lib/${machine()}-linux-gnu`].map((folder) => join(prefix, folder)),
  );
  const paths = folders.flatMap((folder) => fileNames().map((name) => join(folder, name)));
  return [...paths.filter(existsSync), ...fileNames()];
}

/** Calls a function that MPI allows before it is started. Gives false if the library lacks it. */
function inquire(handle: LibraryHandle, name: string, ...results: ArrayBufferView[]): boolean {
  try {
    const parameters = results.map(() => 'void *');
    return handle.func(name, 'int', parameters)(...results) === 0;
  } catch {
    return false;
  }
}

function hasSymbol(handle: LibraryHandle, name: string): boolean {
  try {
    return Boolean(handle.symbol(name));
  } catch {
    return false;
  }
}

/** Finds the library's ABI, whatever its vendor calls it. Passing it another's handles would crash the process. */
function identify(handle: LibraryHandle, path: string): Library['abi'] {
  const [major, minor, length] = [new Int32Array(1), new Int32Array(1), new Int32Array(1)];
  const text = Buffer.alloc(VERSION_BYTES);
  if (!inquire(handle, 'MPI_Get_library_version', text, length)) {
    throw unavailable(`${path} is not an MPI library. ${REMEDY}`);
  }
  // A library with an ABI of its own gives -1, or lacks the function.
  inquire(handle, 'MPI_Abi_get_version', major, minor);
  if (major[0] === 1) return 'standard';
  // Each family's `mpi.h` names one of these, so every library with its ABI must have it.
  if (major[0] <= 0 && hasSymbol(handle, 'ompi_mpi_comm_world')) return 'openMpi';
  if (major[0] <= 0 && hasSymbol(handle, 'MPIR_Dup_fn')) return 'mpich';
  const name = text
    .toString()
    .split(/[\0\n,]/)[0]
    .replace(/\s+/g, ' ');
  const known = "MPICH's, Open MPI's or version 1 of the standard one";
  throw unavailable(`${path} is ${name}, whose ABI is not ${known}. ${REMEDY}`);
}

/** Loads the library at `chosen`, or else the first that can be found. */
export async function loadLibrary(chosen: string | undefined): Promise<Library> {
  const koffi = await loadKoffi();
  try {
    koffi.config({ sync_stack_size: STACK_BYTES, async_stack_size: STACK_BYTES });
  } catch {
    // Someone has loaded a library already.
  }
  // As it loads, UCX, a network layer of MPICH, tries out its memory hooks by growing the C heap by a page and shrinking
  // it again. When V8's code lies directly above the heap the first step fails, and the second unmaps live memory.
  process.env.UCX_MEM_EVENTS ??= 'no';
  const paths = chosen ? [chosen] : candidates();
  let firstFailure: unknown;
  for (const path of paths) {
    let handle: LibraryHandle;
    try {
      // MPI's plug-ins look its symbols up in the global namespace.
      handle = koffi.load(path, { global: true });
    } catch (error) {
      firstFailure ??= error;
      continue;
    }
    const abi = identify(handle, path);
    // koffi unloads its libraries as Node ends, before Open MPI's exit handlers run. This reference is never given up.
    if (abi === 'openMpi') koffi.load(null).func('void *dlopen(str, int)')(path, RTLD_NOW);
    return { koffi, handle, path, abi };
  }
  throw unavailable(`could not load ${paths.join(' or ')} (${messageOf(firstFailure)}). ${REMEDY}`, firstFailure);
}
