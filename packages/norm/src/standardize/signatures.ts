// Layer, RMS and group norm are one computation: standardise rows, then scale and shift channels.
import type { FloatDType, Tensor } from '@wgops/core';
import { contiguous, type RowLayout } from '../rows/layout.js';

/** What tells layer, RMS and group norm apart, and where their rows lie. */
export interface NormAttributes {
  /** The weight and the bias run along the middle axis of this. So do the rows, unless there are `groups`. */
  readonly channels: RowLayout;
  /** If given, a row is one of this many runs of channels, with all that is inner to them. */
  readonly groups?: number;
  /** Whether a row's mean is taken off. */
  readonly isCentered: boolean;
  readonly eps: number;
}

/** What the kernels of layer, RMS and group norm take and give. */
export interface NormSignature {
  readonly inputs: {
    /** Either this is given, or the two terms of `sum`. Those have other names so that no pullback holds them. */
    readonly x?: Tensor<FloatDType>;
    readonly branch?: Tensor<FloatDType>;
    readonly residual?: Tensor<FloatDType>;
    readonly weight?: Tensor<FloatDType>;
    readonly bias?: Tensor<FloatDType>;
  };
  readonly outputs: {
    readonly out: Tensor<FloatDType>;
    readonly sum?: Tensor<FloatDType>;
    /**
     * f32 `[rows, 2]`: the mean, which is 0 unless centred, and the reciprocal of the deviation. For a deviation above 2⁸⁰
     * they are those of the row times 2⁻⁶⁴, and below 2⁻⁸⁰ of the row times 2⁶⁴. The second is then negated.
     */
    readonly statistics: Tensor<FloatDType>;
  };
  readonly attributes: NormAttributes;
}

/** Their gradients, of which a call asks for any that are wanted. `dx` includes `dSum`. */
export interface NormBackwardSignature {
  readonly inputs: {
    /** What was standardised: the forward's `x` or its `sum`. */
    readonly x: Tensor<FloatDType>;
    readonly statistics: Tensor<FloatDType>;
    readonly weight?: Tensor<FloatDType>;
    readonly dOut: Tensor<FloatDType>;
    readonly dSum?: Tensor<FloatDType>;
  };
  readonly outputs: {
    readonly dx?: Tensor<FloatDType>;
    readonly dWeight?: Tensor<FloatDType>;
    readonly dBias?: Tensor<FloatDType>;
  };
  readonly attributes: NormAttributes;
}

/** The rows that are standardised. */
export function rowsOf({ channels, groups }: NormAttributes): RowLayout {
  if (groups === undefined) return channels;
  return contiguous(channels.outer * groups, (channels.length / groups) * channels.inner);
}
