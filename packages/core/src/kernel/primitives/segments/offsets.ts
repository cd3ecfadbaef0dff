import type { Context } from '../../../context.js';
import { loadElements, storeElements } from '../../../cpu/access.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { defineShader, reads, writes } from '../../shader.js';
import { wgsl } from '../../wgsl.js';
import { countBelow } from './search.js';

const THREADS = 256;
/** Past this many workgroups each takes more offsets, up to a limit, so that its first two searches count for less. */
const BUSY_GROUPS = 1024;
const MOST_PER_THREAD = 16;

const shader = /* @__PURE__ */ defineShader('segmentOffsets', () => ({
  bindings: { sorted: reads('u32'), offsets: writes('u32') },
  uniforms: { keys: 'u32', size: 'u32', perGroup: 'u32' },
  threads: THREADS,
  declarations: ['var<workgroup> bounds: array<u32, 2>;', countBelow('sorted')],
  main: wgsl`
    let first = group * params.perGroup;
    // The workgroup's offsets all lie between these two, which leaves each thread a short search.
    if (thread < 2u) { bounds[thread] = countBelow(first + thread * params.perGroup, 0u, params.keys); }
    workgroupBarrier();
    for (var key = first + thread; key < min(first + params.perGroup, params.size); key += ${THREADS}u) {
      offsets[key] = countBelow(key, bounds[0], bounds[1]);
    }`,
}));

/**
 * For WebGPU and CPU kernels: sets each `offsets[k]` to the number of keys below `k`, which is where the run of `k`
 * starts in `sorted`. Give `segments + 1` offsets; a key of `segments` or more then belongs to no segment. Both tensors
 * are u32 or i32, and keys are compared as unsigned.
 */
export function segmentOffsets(context: Context, sorted: Tensor, offsets: Tensor): void {
  const { size } = offsets;
  if (context.backend === 'cpu') {
    storeElements(offsets, offsetsOnCpu(sorted, size));
    return;
  }
  const perGroup = THREADS * Math.min(Math.ceil((size + 1) / (THREADS * BUSY_GROUPS)), MOST_PER_THREAD);
  const uniforms = { keys: sorted.size, size, perGroup };
  dispatch(context, shader(undefined), { bindings: { sorted, offsets }, uniforms, groups: Math.ceil(size / perGroup) });
}

export function offsetsOnCpu(sorted: Tensor, size: number): Uint32Array {
  const keys = loadElements(sorted);
  const offsets = new Uint32Array(size);
  for (let key = 0, below = 0; key < size; key++) {
    while (below < keys.length && keys[below] >>> 0 < key) below++;
    offsets[key] = below;
  }
  return offsets;
}
