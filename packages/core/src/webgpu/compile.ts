import type { ErrorInfo } from '../errors.js';
import { captureError, deviceError } from './validation.js';

/** Compiles a pipeline off this thread. Only `describe`, which parses the shader, runs on it. */
export async function compileInBackground(
  device: GPUDevice,
  describe: () => GPUComputePipelineDescriptor,
): Promise<{ pipeline?: GPUComputePipeline; error?: ErrorInfo }> {
  let compiled!: Promise<{ pipeline: GPUComputePipeline } | { error: ErrorInfo }>;
  // An error in the text goes to an error scope, and the pipeline's own then says only that its module is invalid.
  const error = await captureError(device, () => {
    compiled = device.createComputePipelineAsync(describe()).then(
      (pipeline) => ({ pipeline }),
      (error) => ({ error: deviceError(error) }),
    );
  });
  return error ? { error } : compiled;
}
