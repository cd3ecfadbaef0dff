import type { Context } from '../../../context.js';
import { loadElements, storeElements } from '../../../cpu/access.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { defineShader, reads, writes } from '../../shader.js';
import { wgsl } from '../../wgsl.js';
import { THREADS } from './plan.js';
import { countBelow } from './search.js';

/** Past this many workgroups each takes more offsets, up to a limit, so that its first two searches count for less. */
const BUSY_GROUPS = 2048;
const MOST_PER_THREAD = 16;

/** How `size` offsets are shared among workgroups. */
export function planOffsets(size: number): { offsetsPerGroup: number; groups: number } {
  const offsetsPerGroup = THREADS * Math.min(Math.floor(size / (THREADS * BUSY_GROUPS)) + 1, MOST_PER_THREAD);
  return { offsetsPerGroup, groups: Math.ceil(size / offsetsPerGroup) };
}

/** Declares `writeOffsets(group, thread)`, from `segmentKeys` to `segmentStarts`. Needs `countBelow` of the keys. */
export const WRITE_OFFSETS: string = /* @__PURE__ */ wgsl`
  var<workgroup> offsetBounds: array<u32, 2>;
  fn writeOffsets(group: u32, thread: u32) {
    let first = group * params.offsetsPerGroup;
    // The workgroup's offsets all lie between these two, which leaves each thread a short search.
    if (thread < 2u) { offsetBounds[thread] = countBelow(first + thread * params.offsetsPerGroup, 0u, params.positions); }
    workgroupBarrier();
    for (var key = first + thread; key < min(first + params.offsetsPerGroup, params.segments + 1u); key += ${THREADS}u) {
      segmentStarts[key] = countBelow(key, offsetBounds[0], offsetBounds[1]);
    }
  }`;

const shader = /* @__PURE__ */ defineShader('segmentOffsets', () => ({
  bindings: { segmentKeys: reads('u32'), segmentStarts: writes('u32') },
  uniforms: { positions: 'u32', segments: 'u32', offsetsPerGroup: 'u32' },
  threads: THREADS,
  declarations: [countBelow('segmentKeys'), WRITE_OFFSETS],
  main: 'writeOffsets(group, thread);',
}));

/**
 * For kernels: sets each `offsets[k]` to the number of keys below `k`, which is where the run of `k`
 * starts in `sorted`. Give `segments + 1` offsets; a key of `segments` or more then belongs to no segment. Both tensors
 * are u32 or i32, and keys are compared as unsigned.
 */
export function segmentOffsets(context: Context, sorted: Tensor, offsets: Tensor): void {
  const { size } = offsets;
  if (context.backend === 'cpu') {
    storeElements(offsets, offsetsOnCpu(sorted, size));
    return;
  }
  const { offsetsPerGroup, groups } = planOffsets(size);
  dispatch(context, shader(undefined), {
    bindings: { segmentKeys: sorted, segmentStarts: offsets },
    uniforms: { positions: sorted.size, segments: size - 1, offsetsPerGroup },
    groups,
  });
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
