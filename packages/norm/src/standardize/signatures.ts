// Layer, RMS and group norm are one computation: standardise rows, then scale and shift channels.
import type { FloatDType, Tensor } from '@wgops/core';
import { contiguous, type Layout } from '../rows/layout.js';

type Floats = Tensor<FloatDType>;

export interface Attributes {
  /** The weight and the bias run along the middle axis of this. So do the rows, unless there are `groups`. */
  readonly channels: Layout;
  /** If given, a row is one of this many runs of channels, with all that is inner to them. */
  readonly groups?: number;
  /** Whether a row's mean is taken off. */
  readonly isCentered: boolean;
  readonly eps: number;
}

export interface Forward {
  readonly inputs: {
    /** Either this is given, or the two terms of `sum`. Those have other names so that no pullback holds them. */
    readonly x?: Floats;
    readonly branch?: Floats;
    readonly residual?: Floats;
    readonly weight?: Floats;
    readonly bias?: Floats;
  };
  readonly outputs: {
    readonly out: Floats;
    readonly sum?: Floats;
    /** f32 `[rows, 2]`: the mean, which is 0 unless centred, and the reciprocal of the deviation. */
    readonly statistics: Floats;
  };
  readonly attributes: Attributes;
}

export interface Backward {
  readonly inputs: {
    /** What was standardised: the forward's `x` or its `sum`. */
    readonly x: Floats;
    readonly statistics: Floats;
    readonly weight?: Floats;
    readonly dOut: Floats;
    readonly dSum?: Floats;
  };
  readonly outputs: { readonly dx?: Floats; readonly dWeight?: Floats; readonly dBias?: Floats };
  readonly attributes: Attributes;
}

/** The rows that are standardised. */
export function rowsOf({ channels, groups }: Attributes): Layout {
  if (groups === undefined) return channels;
  return contiguous(channels.outer * groups, (channels.length / groups) * channels.inner);
}
