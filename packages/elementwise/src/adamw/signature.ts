import type { Tensor } from '@wgops/core';
import type { KernelCall } from '@wgops/core/kernel';

/** The signature of `adamWOperator`. */
export type AdamWSignature = {
  /**
   * `weight0`, `gradient0`, `m0` and `v0`, and the same for each further weight. `step`, `lossScale` and `onlyIf` have
   * one element where they are present, and the first two then replace their attributes.
   */
  inputs: Record<string, Tensor | undefined>;
  /** `weight0`, `m0`, `v0` and so on, which are those inputs. Either every weight has a `copyTo0` and so on, or none. */
  outputs: Record<string, Tensor | undefined>;
  /** The options of `adamW`. Clipping is already part of `lossScale` and `onlyIf`. */
  attributes: {
    /** The number of this step. */
    readonly step?: number;
    /** What the gradients are divided by. */
    readonly lossScale?: number;
    /** The size of the step. */
    readonly learningRate: number;
    /** The decay of `m` and of `v`. */
    readonly betas: readonly [number, number];
    /** Added to the root of `v`. */
    readonly eps: number;
    /** One for each weight. */
    readonly weightDecays: readonly number[];
  };
};

/** One weight and what goes with it. */
export interface Leaf {
  readonly weight: Tensor;
  readonly gradient: Tensor;
  readonly m: Tensor;
  readonly v: Tensor;
  readonly copyTo: Tensor | undefined;
}

const names: Record<keyof Leaf, string>[] = [];

/** The names of a leaf's tensors in a call. They are kept, since a new string is slow as a key. */
export function namesAt(at: number): Record<keyof Leaf, string> {
  names[at] ??= { weight: `weight${at}`, gradient: `gradient${at}`, m: `m${at}`, v: `v${at}`, copyTo: `copyTo${at}` };
  return names[at];
}

export function leafAt({ inputs, outputs }: KernelCall<AdamWSignature>, at: number): Leaf {
  const { weight, gradient, m, v, copyTo } = namesAt(at);
  return {
    weight: inputs[weight],
    gradient: inputs[gradient],
    m: inputs[m],
    v: inputs[v],
    copyTo: outputs[copyTo],
  } as Leaf;
}
