// From the trees of a call to a list of checked leaves.
import { Tensor, WgopsError } from '@wgops/core';
import { argumentError, isFloat, isTraced, type Match, Tree } from '@wgops/core/internal';
import { checkTensor, FLOAT_DTYPES, memoryOf, type TensorRule } from '@wgops/core/kernel';
import type { Leaf } from './signature.js';

const F32 = ['f32'] as const;

export interface Leaves {
  readonly leaves: readonly Leaf[];
  /** Where each weight is in its tree. */
  readonly paths: readonly string[];
  /** The path of each tensor that the step overwrites, by its memory. */
  readonly written: ReadonlyMap<object, string>;
}

/** Throws unless `value` is a tensor that keeps to `rule`, and that is not being differentiated. */
export function checkOperand(path: string, value: unknown, rule: TensorRule): asserts value is Tensor {
  checkTensor('adamW', path, value, rule);
  if (!isTraced(value)) return;
  throw new WgopsError('INVALID_ARGUMENT', 'adamW', `${path} is being differentiated, and a step has no gradient`);
}

/** One leaf for each float tensor of `weights`. The other trees must have a tensor of its shape in the same place. */
export function leavesOf(weights: unknown, others: Readonly<Record<Exclude<keyof Leaf, 'weight'>, unknown>>): Leaves {
  const isLone = weights instanceof Tensor;
  const [weightName, gradientName] = isLone ? ['weight', 'gradient'] : ['weights', 'gradients'];
  const tree = new Tree('adamW', weightName, weights);
  const places = tree.tensors.flatMap(({ dtype }, at) => (isLone || isFloat(dtype) ? [at] : []));
  if (places.length === 0) {
    throw argumentError('INVALID_ARGUMENT', 'adamW', 'weights', 'a tensor, or a tree with a float tensor', weights);
  }
  const match = (name: string, value: unknown): Match[] => tree.match('adamW', name, value);
  const [own, gradients] = [match(weightName, weights), match(gradientName, others.gradient)];
  const [ms, vs] = [match('m', others.m), match('v', others.v)];
  const copies = others.copyTo === undefined ? undefined : match('copyTo', others.copyTo);

  const written = new Map<object, string>();
  const read = ({ path, value }: Match, rule: TensorRule): Tensor => {
    checkOperand(path, value, rule);
    return value;
  };
  const write = (found: Match, rule: TensorRule): Tensor => {
    const tensor = read(found, rule);
    const other = written.get(memoryOf(tensor));
    if (other) throw new WgopsError('INVALID_ARGUMENT', 'adamW', `${other} and ${found.path} must not share memory`);
    written.set(memoryOf(tensor), found.path);
    return tensor;
  };
  const { context } = tree.tensors[places[0]];
  const leaves = places.map((at): Leaf => {
    const { shape } = tree.tensors[at];
    const single = { dtypes: F32, shape, context };
    const anyFloat = { dtypes: FLOAT_DTYPES, shape, context };
    return {
      weight: write(own[at], single),
      gradient: read(gradients[at], anyFloat),
      m: write(ms[at], single),
      v: write(vs[at], single),
      copyTo: copies && write(copies[at], anyFloat),
    };
  });
  return { leaves, paths: places.map((at) => own[at].path), written };
}
