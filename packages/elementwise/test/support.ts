import type { Context } from '@wgops/core';
import { onTestFinished, vi } from 'vitest';

/** What a WebGPU context's device was asked to do while `work` ran. */
export async function observe(
  context: Context,
  work: () => unknown,
): Promise<{ dispatches: number; copies: number; shaders: string[] }> {
  await context.sync();
  const { device } = context;
  const seen = { dispatches: 0, copies: 0, shaders: [] as string[] };
  const counted = <T extends object>(target: T): T =>
    new Proxy(target, {
      get:
        (object, key) =>
        (...operands: unknown[]) => {
          if (key === 'dispatchWorkgroups') seen.dispatches++;
          if (key === 'copyBufferToBuffer') seen.copies++;
          const result = (object[key as keyof T] as (...operands: unknown[]) => object)(...operands);
          return key === 'beginComputePass' ? counted(result) : result;
        },
    });
  const createEncoder = device.createCommandEncoder.bind(device);
  const encoders = vi.spyOn(device, 'createCommandEncoder').mockImplementation(() => counted(createEncoder()));
  const modules = vi.spyOn(device, 'createShaderModule');
  const restore = (): void => {
    encoders.mockRestore();
    modules.mockRestore();
  };
  onTestFinished(restore);
  work();
  await context.sync();
  seen.shaders = modules.mock.calls.map(([{ code }]) => code);
  restore();
  return seen;
}
