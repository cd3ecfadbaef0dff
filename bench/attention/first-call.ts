// What a user waits for at a new head size and dtype: each measurement has a new process, and no cache of shaders.
// On CUDA a second process follows, which finds the first one's cubins on disk.
import type { Case } from '../harness/case.js';
import { callInNewProcess } from '../harness/child.js';
import { withEmptyCache } from '../harness/disk-cache.js';
import type { Figures } from '../harness/results.js';
import { toleranceOf } from './check.js';
import { type Layer, layerOf } from './workload.js';

/** For NVIDIA's driver and for Mesa's. Dawn in Node has no cache of its own. */
const NO_SHADER_CACHE = { __GL_SHADER_DISK_CACHE: '0', MESA_SHADER_CACHE_DISABLE: 'true' };

const LAYERS = [
  ['f16', 128],
  ['bf16', 64],
  ['f16', 256],
  ['f32', 64],
] as const;

/** The process checks its own results, once it has timed them. */
async function inNewProcess(env: Record<string, string>, name: string, layer: Layer, length: number): Promise<Figures> {
  const { error, ...figures } = await callInNewProcess<Figures>(env, name, { layer, length });
  if (error > toleranceOf(layer)) throw new Error(`the relative error is ${error.toExponential(1)}`);
  return figures;
}

export function firstCallCases(quick: boolean): Case[] {
  const length = quick ? 256 : 1024;
  return LAYERS.map(([dtype, headSize]): Case => {
    const layer = { ...layerOf(quick, 8, headSize), dtype };
    const cold = (env: Record<string, string>): Promise<Figures> => inNewProcess(env, 'firstCall.cold', layer, length);
    const onCuda = async (env: Record<string, string>): Promise<Figures> => {
      const [first, second] = [await cold(env), await cold(env)];
      return { ...first, cachedForward: second.forward, cachedBackward: second.backward };
    };
    return {
      name: `first-call/${dtype}/d${headSize}`,
      facts: () => ({ dtype, headSize: layer.headSize, heads: layer.queryHeads, length }),
      sides: {
        wgops: { backend: 'webgpu', time: () => cold(NO_SHADER_CACHE) },
        warmed: { backend: 'webgpu', time: () => inNewProcess(NO_SHADER_CACHE, 'firstCall.warmed', layer, length) },
        cuda: { backend: 'cuda', time: () => withEmptyCache(onCuda) },
      },
    };
  });
}
