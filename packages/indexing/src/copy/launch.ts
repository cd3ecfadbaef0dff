// For GPU kernels: copies between selections and dense tensors.

import type { Context, Tensor } from '@wgops/core';
import { elementBytes } from '@wgops/core/internal';
import { createMemo, dispatch, type Shader } from '@wgops/core/kernel';
import type { Lookup } from '../keys/lookup.js';
import { keysOnGpu } from '../keys/webgpu.js';
import { select } from '../selection/numpy.js';
import type { Selection } from '../selection/selection.js';
import { type CopyConfig, planCopy } from './plan.js';
import { gatherShader, groupsFor, scatterShader, unitsPerStore } from './shaders.js';

interface Plan {
  readonly shader: Shader;
  /** Those of each dispatch. */
  readonly passes: readonly Readonly<Record<string, number>>[];
  readonly groups: number;
}

const gathers = /* @__PURE__ */ createMemo<Plan>();
const scatters = /* @__PURE__ */ createMemo<Plan>();
const vectors = /* @__PURE__ */ createMemo<Selection>();

function lookupKind({ ids, keys }: Lookup): CopyConfig['lookup'] {
  return keys ? 'keys' : ids ? 'ids' : 'none';
}

/** Whether there is nothing to copy. The ids are checked all the same. */
function isEmpty(context: Context, selection: Selection, lookup: Lookup): boolean {
  if (!selection.shape.includes(0)) return false;
  if (lookup.ids) keysOnGpu(context, selection, lookup);
  return true;
}

function run(context: Context, { shader, passes, groups }: Plan, bindings: Record<string, Tensor | undefined>): void {
  for (const uniforms of passes) dispatch(context, shader, { bindings, uniforms, groups });
}

/** Sets `out` to the selected elements of `x`, in one dispatch. */
export function gatherOnGpu(context: Context, selection: Selection, lookup: Lookup, x: Tensor, out: Tensor): void {
  if (isEmpty(context, selection, lookup)) return;
  const [kind, bytes] = [lookupKind(lookup), elementBytes(x.dtype)];
  const make = (): Plan => {
    const { config, uniforms } = planCopy(selection, kind, x.dtype, { values: selection.shape, reads: true });
    const groups = groupsFor(config, uniforms.units / unitsPerStore(config));
    return { shader: gatherShader(config), passes: [uniforms], groups };
  };
  const plan = gathers([kind, bytes], make, selection);
  run(context, plan, { ids: lookup.keys ?? lookup.ids, x, out });
}

/** Sets the selected elements of `x` to `values`, broadcast, or else to zeros. The lookup's keys must be distinct. */
export function scatterOnGpu(context: Context, selection: Selection, lookup: Lookup, x: Tensor, values?: Tensor): void {
  if (isEmpty(context, selection, lookup)) return;
  const [kind, bytes] = [lookupKind(lookup), elementBytes(x.dtype)];
  const make = (): Plan => {
    const { config, uniforms } = planCopy(selection, kind, x.dtype, { values: values?.shape });
    return {
      shader: scatterShader({ ...config, zeros: !values }),
      passes: config.bytes === 2 ? [0, 1].map((side) => ({ ...uniforms, side })) : [uniforms],
      groups: groupsFor(config, uniforms.units),
    };
  };
  const plan = scatters([kind, bytes, values?.shape], make, selection);
  run(context, plan, { ids: lookup.keys ?? lookup.ids, x, values });
}

/** Sets all of `out` to `x`, or else to zeros. Unlike a copy between buffers, this does not end the compute pass. */
export function copyOnGpu(context: Context, x: Tensor | undefined, out: Tensor): void {
  // The spare half of a last word goes along, so that whole words are moved.
  const length = out.byteLength / elementBytes(out.dtype);
  const all = vectors(length, () => select('copy', [length], []));
  if (x) gatherOnGpu(context, all, {}, x, out);
  else scatterOnGpu(context, all, {}, out);
}
