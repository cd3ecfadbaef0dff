// NVIDIA's run-time compiler. It needs neither a driver nor a GPU.
import { existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { WgopsError } from '@wgops/core';
import { findLibrary, listMatches, type Search } from './libraries.js';
import { bind, checked, hasBackgroundStack, loadShared, outInt, outLong, textOf } from './native.js';

export const NVRTC_SYMBOLS = {
  nvrtcVersion: 'void*, void*',
  nvrtcGetNumSupportedArchs: 'void*',
  nvrtcGetSupportedArchs: 'void*',
  nvrtcCreateProgram: 'void*, str, str, int, void*, void*',
  nvrtcCompileProgram: 'void*, int, str*',
  nvrtcGetProgramLogSize: 'void*, void*',
  nvrtcGetProgramLog: 'void*, void*',
  nvrtcGetCUBINSize: 'void*, void*',
  nvrtcGetCUBIN: 'void*, void*',
  nvrtcDestroyProgram: 'void*',
};

/** CUDA C++ to compile. It can include no header. */
export interface Program {
  /** Names it in errors. */
  readonly label: string;
  /** Its whole text. */
  readonly code: string;
  /** NVRTC's options, among them a real architecture, as in `--gpu-architecture=sm_90a`. */
  readonly options: readonly string[];
}

/** What NVRTC makes of a program. */
export interface Compilation {
  /** The machine code. */
  readonly cubin: Uint8Array;
  /** Its warnings, and with `--ptxas-options=-v` each kernel's registers and spills. */
  readonly log: string;
}

/** A loaded NVRTC. */
export interface Nvrtc {
  /** Its major and minor version, as in `13.0`. */
  readonly version: string;
  /** Tells this build from any other, for a cache's key. */
  readonly identity: string;
  /** Compiles on this thread. Throws `DEVICE_ERROR`, with the compiler's messages. */
  compile(program: Program): Compilation;
  /** The same on a thread of Node's pool, so that several programs compile at once. */
  compileAsync(program: Program): Promise<Compilation>;
}

function open(path: string, architecture: number | undefined): Nvrtc {
  const isFile = dirname(path) !== '.' && existsSync(path);
  const functions = bind(loadShared(path), NVRTC_SYMBOLS);
  const rtc = checked(functions, (status, name) => new WgopsError('DEVICE_ERROR', name, `NVRTC gave error ${status}`));

  const [major, minor] = [new Int32Array(1), new Int32Array(1)];
  rtc.nvrtcVersion(major, minor);
  const version = `${major[0]}.${minor[0]}`;
  const architectures = new Int32Array(outInt(rtc.nvrtcGetNumSupportedArchs));
  rtc.nvrtcGetSupportedArchs(architectures);
  if (architecture !== undefined && !architectures.includes(architecture)) {
    throw new Error(`NVRTC ${version} cannot compile for this GPU, which is sm_${architecture}`);
  }
  // NVRTC opens its builtins by name alone, which finds them only where the loader looks, or if they are loaded.
  const builtins = new RegExp(`^(lib)?nvrtc-builtins(\\.so\\.${version}|64_${major[0]}${minor[0]}\\.dll)$`);
  if (isFile) listMatches(dirname(path), builtins).forEach(loadShared);

  const create = ({ code }: Program): bigint =>
    outLong((out) => rtc.nvrtcCreateProgram(out, code, 'kernel.cu', 0, null, null));

  function collect({ label }: Program, handle: bigint, status: number): Compilation {
    const fetch = (what: 'ProgramLog' | 'CUBIN'): Buffer => {
      const bytes = Buffer.alloc(Number(outLong((out) => rtc[`nvrtcGet${what}Size`](handle, out))));
      if (bytes.length > 0) rtc[`nvrtcGet${what}`](handle, bytes);
      return bytes;
    };
    try {
      const log = textOf(fetch('ProgramLog')).trim();
      if (status === 0) return { cubin: fetch('CUBIN'), log };
      throw new WgopsError('DEVICE_ERROR', label, `NVRTC ${version} refused the kernel, with error ${status}:\n${log}`);
    } finally {
      rtc.nvrtcDestroyProgram(BigUint64Array.of(handle));
    }
  }

  function compile(program: Program): Compilation {
    const handle = create(program);
    return collect(program, handle, functions.nvrtcCompileProgram(handle, program.options.length, program.options));
  }

  async function compileAsync(program: Program): Promise<Compilation> {
    if (!hasBackgroundStack()) return compile(await setImmediate(program));
    const handle = create(program);
    const start = promisify(functions.nvrtcCompileProgram.async) as (...args: unknown[]) => Promise<number>;
    return collect(program, handle, await start(handle, program.options.length, program.options));
  }

  // NVRTC does not tell its patch version. The size of its file does.
  return { version, identity: `${version} ${isFile ? statSync(path).size : ''}`, compile, compileAsync };
}

/** Finds and loads NVRTC. Throws `BACKEND_UNAVAILABLE`, with what was searched. */
export function loadNvrtc(search: Search = {}): Nvrtc {
  return findLibrary('NVRTC', search, (path) => open(path, search.architecture));
}
