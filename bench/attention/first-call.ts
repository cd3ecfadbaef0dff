// What a user waits for at a new head size and dtype: each measurement has a new process, and no cache of shaders.
import type { Case } from '../harness/case.js';
import { nodeChild } from '../harness/child.js';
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
async function inNewProcess(name: string, layer: Layer, length: number): Promise<Figures> {
  const child = nodeChild(NO_SHADER_CACHE);
  const { error, ...figures } = await child.call<Figures>(name, { layer, length }).finally(() => child.stop());
  if (error > toleranceOf(layer)) throw new Error(`the relative error is ${error.toExponential(1)}`);
  return figures;
}

export function firstCallCases(quick: boolean): Case[] {
  const length = quick ? 256 : 1024;
  return LAYERS.map(([dtype, headSize]) => {
    const layer = { ...layerOf(quick, 8, headSize), dtype };
    return {
      name: `first-call/${dtype}/d${headSize}`,
      facts: () => ({ dtype, headSize: layer.headSize, heads: layer.queryHeads, length }),
      sides: {
        wgops: { time: () => inNewProcess('firstCall.cold', layer, length) },
        warmed: { time: () => inNewProcess('firstCall.warmed', layer, length) },
      },
    };
  });
}
