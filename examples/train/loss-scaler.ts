// Dynamic loss scaling, by the rule of PyTorch's GradScaler. Its state stays on the device, so the host never waits.
import { type Context, cast, type Tensor } from '@wgops/core';
import { add, allFinite, defineElementwise, greaterEqual, mul, where } from '@wgops/elementwise';
import { RECIPE } from './config.js';
import type { Float } from './model.js';

/** One kernel: an overflow halves the scale, and a long streak without one doubles it. */
const advance = defineElementwise({
  name: 'advanceLossScaler',
  inputs: [{ name: 'finite', dtypes: ['bool'] }, 'scale', 'streak', 'updates'],
  formula(finite, scale, streak, updates) {
    const longer = where(finite, add(streak, 1), 0);
    const grows = greaterEqual(longer, RECIPE.growthInterval);
    const factor = where(finite, where(grows, 2, 1), 0.5);
    return [mul(scale, factor), where(grows, 0, longer), where(finite, add(updates, 1), updates)];
  },
});

/** The options that make `adamW` undo the scale, and skip a step whose gradients overflowed. */
export interface Guard {
  readonly lossScale: Tensor<'f32'>;
  readonly onlyIf: Tensor<'bool'>;
  readonly step: Tensor<'f32'>;
}

export class LossScaler {
  /** Gradients are taken of the loss times this, so that small ones do not vanish in f16. */
  readonly scale: Tensor<'f32'>;
  /** The steps that were not skipped. */
  readonly updates: Tensor<'f32'>;
  private readonly streak: Tensor<'f32'>;

  constructor(context: Context) {
    this.scale = context.tensor([RECIPE.firstLossScale], []);
    this.updates = context.zeros([]);
    this.streak = context.zeros([]);
  }

  /** Judges a step's gradients, and sets the scale of the next. */
  check(gradients: readonly Float[]): Guard {
    const { scale, streak, updates } = this;
    const [lossScale, onlyIf] = [cast(scale, 'f32'), allFinite(gradients)];
    advance(onlyIf, scale, streak, updates, { out: [scale, streak, updates] });
    return { lossScale, onlyIf, step: updates };
  }
}
