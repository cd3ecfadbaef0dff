import type { ErrorInfo } from '../errors.js';
import { refusal, watch } from './proof.js';

/** Compiles a pipeline off this thread. Only `describe`, which parses the shader, runs on it. */
export async function compileInBackground(
  device: GPUDevice,
  describe: () => GPUComputePipelineDescriptor,
): Promise<{ pipeline?: GPUComputePipeline; problem?: ErrorInfo }> {
  let compiled!: Promise<{ pipeline: GPUComputePipeline } | { problem: ErrorInfo }>;
  // An error in the text goes to an error scope, and the pipeline's own then says only that its module is invalid.
  const problem = await watch(device, () => {
    compiled = device.createComputePipelineAsync(describe()).then(
      (pipeline) => ({ pipeline }),
      (error) => ({ problem: refusal(error) }),
    );
  });
  return problem ? { problem } : compiled;
}
