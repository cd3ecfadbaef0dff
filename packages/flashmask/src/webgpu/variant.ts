import type { Context, FloatDType } from '@wgops/core';
import type { Shader } from '@wgops/core/kernel';
import type { Pass, SweepConfig } from './sweep/roles.js';
import type { SweepSource } from './sweep/shader.js';
import type { SweepUniform } from './sweep/task.js';

/** A sweep that is ready to launch. */
export type Sweep = Shader<string, SweepUniform> & { readonly source: SweepSource };

/** One way of multiplying. Everything else about the WebGPU kernels is shared. */
export interface Variant {
  readonly name: string;
  readonly dtypes: readonly FloatDType[];
  /** Why this device cannot run it, if it cannot. */
  obstacle?(context: Context): string | undefined;
  /** Head sizes are padded to a multiple of this. */
  readonly widthUnit: number;
  /** Whether its operands are f16, and so need the data's ranges measured. */
  readonly needsRanges: boolean;
  /** The passes that give `dk` and `dv`. */
  keyPasses(sizes: Pick<SweepConfig, 'headSize' | 'valueSize'>): readonly Pass[];
  /** With `hasFewRows`, there are at most 16 rows to own, as in decoding, and a small tile streams fastest. */
  sweep(context: Context, config: SweepConfig, hasFewRows: boolean): Sweep;
}
