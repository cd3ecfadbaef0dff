// Compiles translations for real GPUs, which takes none.
import { loadNvrtc, type Nvrtc } from '../../src/nvrtc.js';
import { TRANSLATION_OPTIONS, translate } from '../../src/translate/index.js';

/** `npm test` sets the variable if it can get NVRTC, and otherwise says that these tests were left out. */
export const hasNvrtc: boolean = Boolean(process.env.WGOPS_NVRTC);

let nvrtc: Nvrtc | undefined;

/** What the compiler reports of a kernel. */
export interface Usage {
  readonly warnings: readonly string[];
  /** Bytes for each thread, in arrays that are not in registers and in spills. */
  readonly localBytes: number;
  readonly sharedBytes: number;
  /** What the translator said that `sharedBytes` would be at most. */
  readonly declaredSharedBytes: number;
}

/** Translates a shader and compiles it for an architecture such as `sm_90`. Throws if either step refuses. */
export function compileFor(architecture: string, wgsl: string, label: string): Usage {
  nvrtc ??= loadNvrtc({ libraryPath: process.env.WGOPS_NVRTC });
  const { code, sharedBytes } = translate(wgsl, label);
  const options = [...TRANSLATION_OPTIONS, `--gpu-architecture=${architecture}`, '--ptxas-options=-v'];
  const { log } = nvrtc.compile({ label, code, options });
  return {
    warnings: log.split('\n').filter((line) => line.includes('warning')),
    localBytes: Number(/(\d+) bytes stack frame/.exec(log)?.[1]),
    sharedBytes: Number(/(\d+) bytes smem/.exec(log)?.[1] ?? 0),
    declaredSharedBytes: sharedBytes,
  };
}
