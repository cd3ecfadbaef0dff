// What the tests of the three examples share.
import { expect, vi } from 'vitest';

/** Runs a script in this process, so that later tests reuse its shaders, and gives the checks that it passed. */
export async function passedChecks(load: () => Promise<unknown>): Promise<string[]> {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  try {
    await load();
    const lines = log.mock.calls.map(([line]) => String(line));
    expect(process.exitCode, lines.join('\n')).toBeUndefined();
    return lines.filter((line) => line.endsWith(' ok'));
  } finally {
    log.mockRestore();
  }
}

/** What `work` does on any device, through whichever library. */
export interface Activity {
  /** Writes from the host to buffers other than uniforms, and mappings in either direction. */
  readonly transfers: number;
  readonly buffersMade: number;
}

/** Watches every way in which WebGPU moves the contents of a buffer between host and device. */
export async function activityOf(work: () => unknown): Promise<Activity> {
  const writes = vi.spyOn(GPUQueue.prototype, 'writeBuffer');
  const mappings = vi.spyOn(GPUBuffer.prototype, 'getMappedRange');
  const made = vi.spyOn(GPUDevice.prototype, 'createBuffer');
  try {
    await work();
    const touched = [...writes.mock.calls.map(([buffer]) => buffer), ...(mappings.mock.contexts as GPUBuffer[])];
    const holdsData = ({ usage }: { usage: number }): boolean => !(usage & GPUBufferUsage.UNIFORM);
    return {
      transfers: touched.filter(holdsData).length,
      buffersMade: made.mock.calls.filter(([descriptor]) => holdsData(descriptor)).length,
    };
  } finally {
    for (const spy of [writes, mappings, made]) spy.mockRestore();
  }
}
