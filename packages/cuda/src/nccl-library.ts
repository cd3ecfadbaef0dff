// NCCL's functions, as far as we use them, and finding a copy that is new enough.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { WgopsError } from '@wgops/core';
import { placesToSearch, type Search } from './libraries.js';
import { bind, type Functions, koffi, loadShared, outInt } from './native.js';

export const ID_BYTES = 128;

export const NCCL_SYMBOLS = {
  ncclGetUniqueId: 'void*',
  ncclCommInitRank: 'void*, int, WgopsNcclUniqueId, int',
  ncclCommGetAsyncError: 'void*, void*',
  ncclCommAbort: 'void*',
  ncclCommDestroy: 'void*',
  ncclGroupStart: '',
  ncclGroupEnd: '',
  ncclSend: 'uint64, size_t, int, int, void*, void*',
  ncclRecv: 'uint64, size_t, int, int, void*, void*',
};

export interface NcclLibrary {
  readonly version: string;
  readonly nccl: Functions<typeof NCCL_SYMBOLS>;
  errorString(status: number): string;
  lastError(communicator: null): string;
}

const FILE_NAME = 'libnccl.so.2';

/** As `ncclGetVersion` gives it. PyTorch's first wheels for CUDA 12 came with this one. */
const LEAST_VERSION = 21_800;

/** Up to 2.8 the minor version had one digit. */
function formatVersion(code: number): string {
  const unit = code < 10_000 ? 1000 : 10_000;
  return [Math.floor(code / unit), Math.floor((code % unit) / 100), code % 100].join('.');
}

export function describeNcclStatus({ errorString, lastError }: NcclLibrary, status: number): string {
  return [errorString(status), lastError(null)].filter(Boolean).join(': ');
}

let isIdDeclared = false;

function open(path: string): NcclLibrary {
  const library = loadShared(path);
  const code = outInt(bind(library, { ncclGetVersion: 'void*' }).ncclGetVersion);
  if (code < LEAST_VERSION) throw new Error(`it is version ${formatVersion(code)}`);
  // An `ncclUniqueId` is passed by value. koffi's names are the process's, and each may be declared once.
  if (!isIdDeclared) koffi().struct('WgopsNcclUniqueId', { internal: koffi().array('uint8', ID_BYTES) });
  isIdDeclared = true;
  return {
    version: formatVersion(code),
    nccl: bind(library, NCCL_SYMBOLS),
    errorString: library.func('str ncclGetErrorString(int)'),
    lastError: library.func('str ncclGetLastError(void*)'),
  };
}

export function loadNccl({ libraryPath, driverVersion = Infinity }: Search): NcclLibrary {
  const { folders, places } = placesToSearch(libraryPath);
  const refusals = new Set<string>();
  for (const folder of folders) {
    const path = join(folder, FILE_NAME);
    if (folder && !existsSync(path)) continue;
    try {
      return open(path);
    } catch (error) {
      refusals.add(`${path} will not do: ${(error as Error).message}.`);
    }
  }
  const sentences = [
    `found no NCCL ${formatVersion(LEAST_VERSION)} or later, in ${places}.`,
    ...refusals,
    `Install it with \`pip install nvidia-nccl-cu${driverVersion >= 13_000 ? 13 : 12}\`, beside NVRTC;`,
    "or pass transport: 'host' to runWithMpi, to send tensors through host memory.",
  ];
  throw new WgopsError('BACKEND_UNAVAILABLE', 'NCCL', sentences.join(' '));
}
