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
  readonly abi: 'mpich' | 'standard';
}

/** In order of preference. Debian renames MPICH's library; the unversioned names find any MPI, if only to name it. */
const FILE_NAMES: readonly string[] =
  process.platform === 'darwin'
    ? ['libmpi.12.dylib', 'libmpi_abi.dylib', 'libmpi.dylib']
    : ['libmpich.so.12', 'libmpi.so.12', 'libmpi_abi.so.1', 'libmpi_abi.so', 'libmpi.so.40', 'libmpi.so'];

/** `MPI_MAX_LIBRARY_VERSION_STRING`, at its largest. */
const VERSION_BYTES = 8192;

const REMEDY = "Install MPICH, or set WGOPS_MPI_LIBRARY to the path of its library or of a standard ABI's libmpi_abi.";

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
    ['lib', 'lib64', `lib/${machine()}-linux-gnu`].map((folder) => join(prefix, folder)),
  );
  const paths = folders.flatMap((folder) => FILE_NAMES.map((name) => join(folder, name)));
  return [...paths.filter(existsSync), ...FILE_NAMES];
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

/** `standardVersion` is the major version of the standard ABI; 0 or -1 from a library with an ABI of its own. */
export function abiOf(path: string, description: string, standardVersion: number): Library['abi'] {
  if (standardVersion === 1) return 'standard';
  const name = description.split(/[\0\n,]/)[0].replace(/\s+/g, ' ');
  if (name.startsWith('MPICH') && standardVersion <= 0) return 'mpich';
  throw unavailable(`${path} is ${name}, and only MPICH and version 1 of the standard ABI are supported. ${REMEDY}`);
}

/** Asks the library what it is. Passing it another implementation's handles would crash the process. */
function identify(handle: LibraryHandle, path: string): Library['abi'] {
  const [major, minor, length] = [new Int32Array(1), new Int32Array(1), new Int32Array(1)];
  const text = Buffer.alloc(VERSION_BYTES);
  if (!inquire(handle, 'MPI_Get_library_version', text, length)) {
    throw unavailable(`${path} is not an MPI library. ${REMEDY}`);
  }
  inquire(handle, 'MPI_Abi_get_version', major, minor);
  return abiOf(path, text.toString(), major[0]);
}

/** Loads the library at `chosen`, or else the first that can be found. */
export async function loadLibrary(chosen: string | undefined): Promise<Library> {
  const koffi = await loadKoffi();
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
    return { koffi, handle, path, abi: identify(handle, path) };
  }
  throw unavailable(`could not load ${paths.join(' or ')} (${messageOf(firstFailure)}). ${REMEDY}`, firstFailure);
}
