import type { Context } from '../../context.js';
import type { Tensor } from '../../tensor.js';
import type { Binding, UniformType } from '../shader.js';
import type { Code } from '../wgsl.js';

/** A shader that goes once over the elements of many items. An item is a few float tensors of one size. */
export interface MultiTensorSource {
  /** The label of its shaders. */
  readonly name: string;
  /** The tensors of an item, by name, and what happens to each. */
  readonly operands: Readonly<Record<string, 'read' | 'write' | 'update'>>;
  /** The names of the f32 values that each item has beside its tensors. */
  readonly numbers?: readonly string[];
  /** Storage buffers that all items share. */
  readonly bindings: Readonly<Record<string, Binding>>;
  /** Scalars that all items share, which the code reads as `params.name`. */
  readonly uniforms?: Readonly<Record<string, UniformType>>;
  /** Threads in a workgroup. */
  readonly threads: number;
  /** The loads of each operand that a thread has in flight. */
  readonly vectors: number;
  /** Functions for the code to call, beside those of `FLOAT_FUNCTIONS`. */
  readonly declarations?: Code;
  /**
   * A thread's work. Each operand is a variable, an array of `count` f32, which holds zeros past the item's end and is
   * stored afterwards if the operand is written. Each number is a variable too. A workgroup has one item, and
   * `params.firstGroup + group` numbers it among those of all launches. The code may have barriers, but no `return`.
   * `positionOf` gives WGSL for an element's index in its tensor. Elements `2i` and `2i + 1` are neighbours there too.
   */
  main(count: number, positionOf: (at: number) => string): Code;
}

/** One item's tensors and numbers, in the order of the source. A tensor that is written shares no memory. */
export interface MultiTensorItem {
  readonly tensors: readonly Tensor[];
  readonly numbers?: readonly number[];
}

/** The launches that cover some items. */
export interface MultiTensorPlan {
  /** The workgroups in all of them. */
  readonly groups: number;
  /** Queues them, with the source's own bindings and uniforms. */
  launch(bindings: Readonly<Record<string, Tensor>>, uniforms?: Readonly<Record<string, number>>): void;
}

/** For GPU kernels: plans the launches for `items`. */
export type MultiTensor = (context: Context, items: readonly MultiTensorItem[]) => MultiTensorPlan;
