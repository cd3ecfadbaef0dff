import type { Context } from '@wgops/core';
import { type Backend, backendOf } from '@wgops/core/kernel';

/**
 * Runs `work` as on a slow device: launches that state their `flopsPerGroup` are cut into ranges of at most `maxFlops`,
 * by default one workgroup each. For a WebGPU context.
 */
export function withSplitLaunches<T>(context: Context, work: () => T, maxFlops = 1): T {
  const backend = backendOf<Backend & { maxSubmissionFlops: number }>(context);
  const usual = backend.maxSubmissionFlops;
  backend.maxSubmissionFlops = maxFlops;
  try {
    return work();
  } finally {
    backend.maxSubmissionFlops = usual;
  }
}
