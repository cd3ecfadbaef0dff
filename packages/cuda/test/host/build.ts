// Builds translated kernels with the host's C++ compiler, and runs them.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { alignedBlock, loadShared } from '../../src/native.js';
import type { Translation } from '../../src/translate/index.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));

/** What C++ leaves undefined, or a GPU would fault on, ends the process. `-march` lets products fuse, as on a GPU. */
const FLAGS = [
  ...['-std=c++17', '-O1', '-shared', '-fPIC', '-fno-strict-aliasing', '-fno-math-errno', '-w', '-march=native'],
  ...['-fexpensive-optimizations', '-ffp-contract=fast'],
  ...['-fsanitize=signed-integer-overflow,shift,float-cast-overflow', '-fsanitize-undefined-trap-on-error'],
];

/** Host memory, aligned as the device's is. */
export interface Block {
  readonly bytes: Uint8Array;
  readonly address: bigint;
}

/** A block of at least 16 bytes, filled with what is a NaN in every float dtype. */
export function allocate(length: number): Block {
  const block = alignedBlock(Math.max(length, 16), 16);
  block.bytes.fill(0xff);
  return block;
}

/** A block that starts with a copy of `view`. */
export function blockOf(view: ArrayBufferView): Block {
  const block = allocate(view.byteLength);
  block.bytes.set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  return block;
}

/** The argument of a kernel for a storage binding. */
export function bindingOf({ address }: Block, bytes: number): BigUint64Array {
  return BigUint64Array.of(address, BigInt(bytes));
}

/** Runs a kernel on a grid of blocks, with the bytes of each argument. */
export type HostKernel = (args: readonly ArrayBufferView[], columns: number, rows?: number) => void;

/** Gives a function that builds kernels in `folder`, where it also finds those that it built before. */
export function hostCompiler(folder: string): (translation: Translation) => HostKernel {
  const header = readFileSync(join(HERE, 'device.h'), 'utf8');
  const build = (input: string, libraries: string[] = []): string => {
    const hash = createHash('sha256').update(JSON.stringify([header, input, FLAGS, libraries]));
    const path = join(folder, `${hash.digest('hex').slice(0, 32)}.so`);
    if (existsSync(path)) return path;
    const partial = `${path}.${process.pid}`;
    const args = [...FLAGS, '-I', HERE, '-x', 'c++', '-', '-x', 'none', ...libraries, '-o', partial];
    execFileSync(process.env.CXX || 'c++', args, { input, stdio: 'pipe' });
    renameSync(partial, path);
    return path;
  };
  const device = build(readFileSync(join(HERE, 'device.cpp'), 'utf8'));
  const runGrid = loadShared(device).func('bool runGrid(void*, void*, uint, uint, uint)');

  return ({ code, entry, threads }) => {
    const caller = `[](void** arguments) { callKernel(shader::${entry}, arguments); }`;
    const source = `#include "device.h"\n${code}\nextern "C" void* kernel() { return (void*)+${caller}; }`;
    const address = loadShared(build(source, [device])).func('void* kernel()')();
    return (args, columns, rows = 1) => {
      const blocks = args.map(blockOf);
      const pointers = BigUint64Array.from(blocks, (block) => block.address);
      if (!runGrid(address, pointers, columns, rows, threads)) throw new Error(`${entry} diverges at a barrier`);
      // Until here, so that they are not collected during the call.
      blocks.length = 0;
    };
  };
}
