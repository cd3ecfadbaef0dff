// Many tensors in few launches, as in Apex's multi_tensor_apply.
import { type FloatDType, isHalf } from '../../dtype.js';
import type { Tensor } from '../../tensor.js';
import { WIDE_FROM } from '../broadcast/layout.js';
import { deviceInfoOf } from '../device.js';
import { dispatch } from '../dispatch.js';
import { defineShader } from '../shader.js';
import { type SlotLayout, type SlotNames, slotNames, slotShader } from './shader.js';
import type { MultiTensor, MultiTensorItem, MultiTensorSource } from './types.js';

/** More would pass the 4 KiB that a CUDA kernel's parameters may take. A software driver compiles so many too slowly. */
const MAX_BINDINGS = { hardware: 128, software: 16 };

/** Items that one shader serves. */
interface Family extends Omit<SlotLayout, 'slots'> {
  readonly items: MultiTensorItem[];
}

/** Sorts the items that are not empty by their dtypes, and by whether 16-byte vectors divide them. */
function familiesOf(items: readonly MultiTensorItem[]): Family[] {
  const isLarge = items.some(({ tensors }) => tensors[0].size >= WIDE_FROM);
  const families = new Map<string, Family>();
  for (const item of items) {
    const { size } = item.tensors[0];
    if (size === 0) continue;
    const dtypes = item.tensors.map(({ dtype }) => dtype as FloatDType);
    const wide = dtypes.every(isHalf) ? 8 : 4;
    const lanes = isLarge && size % wide === 0 ? wide : 2;
    const key = `${lanes} ${dtypes}`;
    if (!families.has(key)) families.set(key, { dtypes, lanes, items: [] });
    families.get(key)?.items.push(item);
  }
  return [...families.values()];
}

/**
 * The slots of the next launch. There are three sizes, so that any number of items compiles three shaders at most.
 * Spare slots bind the first item again, which WebGPU allows only if it is not written.
 */
function slotsFor(remaining: number, most: number, allowsSpares: boolean): number {
  const sizes = [1, Math.floor(Math.sqrt(most)), most];
  return (allowsSpares ? sizes.find((size) => size >= remaining) : sizes.findLast((size) => size <= remaining)) ?? most;
}

/** Supplies batching, every float dtype and 16-byte accesses around a thread's arithmetic. Keep the result. */
export function defineMultiTensor(source: MultiTensorSource): MultiTensor {
  const shaderFor = defineShader(source.name, (layout: SlotLayout) => slotShader(source, layout));
  const accesses = Object.values(source.operands);
  const allowsSpares = accesses.every((access) => access === 'read');
  const namesBySlot: SlotNames[] = [];
  const groupsOf = ({ tensors }: MultiTensorItem, lanes: number): number =>
    Math.ceil(tensors[0].size / (source.threads * source.vectors * lanes));

  /** Puts `batch` in the slots of a launch, and gives its workgroups. */
  function fillSlots(
    batch: readonly MultiTensorItem[],
    { lanes, slots }: SlotLayout,
    bindings: Record<string, Tensor>,
    uniforms: Record<string, number>,
  ): number {
    let groups = 0;
    for (let slot = 0; slot < slots; slot++) {
      namesBySlot[slot] ??= slotNames(source, slot);
      const names = namesBySlot[slot];
      const { tensors, numbers = [] } = batch[slot] ?? batch[0];
      for (let at = 0; at < tensors.length; at++) bindings[names.tensors[at]] = tensors[at];
      for (let at = 0; at < numbers.length; at++) uniforms[names.numbers[at]] = numbers[at];
      if (slot < batch.length) groups += groupsOf(batch[slot], lanes);
      uniforms[names.size] = tensors[0].size;
      uniforms[names.end] = groups;
    }
    return groups;
  }

  return (context, all) => {
    const { maxBindings, isSoftware } = deviceInfoOf(context);
    const limit = Math.min(maxBindings, MAX_BINDINGS[isSoftware ? 'software' : 'hardware']);
    const most = Math.floor((limit - Object.keys(source.bindings).length) / accesses.length);
    const families = familiesOf(all);
    let total = 0;
    for (const { items, lanes } of families) for (const item of items) total += groupsOf(item, lanes);
    return {
      groups: total,
      launch(sharedBindings, sharedUniforms): void {
        let firstGroup = 0;
        for (const { dtypes, lanes, items } of families) {
          for (let start = 0; start < items.length; ) {
            const layout = { dtypes, lanes, slots: slotsFor(items.length - start, most, allowsSpares) };
            const [bindings, uniforms] = [{ ...sharedBindings }, { ...sharedUniforms, firstGroup }];
            const groups = fillSlots(items.slice(start, start + layout.slots), layout, bindings, uniforms);
            dispatch(context, shaderFor(layout), { bindings, uniforms, groups });
            start += layout.slots;
            firstGroup += groups;
          }
        }
      },
    };
  };
}
