import { WgopsError } from '@wgops/core';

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

/** What NVRTC needs to compile a translation, besides the architecture. */
export const TRANSLATION_OPTIONS: readonly string[] = ['--std=c++17', '--device-as-default-execution-space'];

/** Translates a WGSL compute shader. `label` names it in errors. */
export function translate(_wgsl: string, label: string): Translation {
  throw new WgopsError('NO_KERNEL', 'translate', `${label} cannot be translated`);
}
