import { writeKernel } from './kernel.js';
import { Module } from './module.js';
import { Source } from './source.js';

/** A compute shader as CUDA C++. */
export interface Translation {
  /**
   * A whole source, which needs no header. Its kernel takes one argument for each binding, in the order of their
   * numbers, all by value: a uniform in WGSL's layout, and a storage array as `{ T* data; unsigned long long bytes; }`.
   * `data` is aligned to 16 bytes, and points to at least 16 even where `bytes` is 0.
   */
  readonly code: string;
  /** The kernel's name, unmangled. */
  readonly entry: string;
  /** Threads in a block, all along x. */
  readonly threads: number;
  /** The block's shared memory. It is static, so a launch asks for none. */
  readonly sharedBytes: number;
}

/**
 * What NVRTC needs to compile a translation, besides the architecture. Division and square roots are the hardware's
 * approximate ones, which are within WGSL's bounds. A product may be fused with a sum, as WGSL allows.
 */
export const TRANSLATION_OPTIONS: readonly string[] = [
  '--std=c++17',
  '--device-as-default-execution-space',
  '--prec-div=false',
  '--prec-sqrt=false',
  '--fmad=true',
  // Generated code has unused variables, and compares unsigned numbers with zero.
  '--diag-suppress=177,186,550',
];

/** Of this folder's code and the version of `wesl`, for the disk cache. A test gives the new one after a change. */
export const TRANSLATOR_DIGEST = '61655ceb29e38e30';

/** The name of the kernel that a shader with this label translates to. */
export function entryOf(label: string): string {
  return `wgops_${label.split(' ')[0].replace(/\W/g, '_')}_kernel`;
}

/**
 * Translates a WGSL compute shader. `label` names it in errors, and its first word is in the kernel's name.
 * Throws `NO_KERNEL` for what has no translation, and `DEVICE_ERROR` for what is not valid WGSL, each with its line.
 *
 * @example
 * ```ts
 * const { code, threads } = translate('@compute @workgroup_size(64) fn main() {}', 'empty');
 * console.log(threads, code.includes('__global__')); // 64, true
 * ```
 */
export function translate(wgsl: string, label: string): Translation {
  return writeKernel(new Module(new Source(wgsl, label)), entryOf(label));
}
