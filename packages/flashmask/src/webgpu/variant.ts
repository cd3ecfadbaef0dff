import type { Context, FloatDType } from '@wgops/core';
import { defineShader, type Shader } from '@wgops/core/kernel';
import type { Side } from '../plan/layout.js';
import { GEMMS, type Pass, type PassConfig, type TileShape, widthOf } from './common/passes.js';
import type { Uniform } from './common/scheduler.js';
import type { AttentionSource } from './common/shader.js';

/** A kernel that is ready to launch. Its tile is known without generating its shader, which a warm-up does later. */
export interface AttentionKernel {
  readonly shader: Shader<string, Uniform>;
  readonly tile: TileShape;
  /** The resident side. */
  readonly side: Side;
  /** Floating-point operations of one work tile, for each streamed row. */
  readonly flopsPerRow: number;
  readonly isRedo: boolean;
}

/** A family of kernels, one for each choice. As for `defineShader`, a choice is plain JSON. */
export function defineKernels<Choice, Config extends PassConfig & { isRedo?: boolean }>(
  name: string,
  configure: (choice: Choice) => Config,
  tileOf: (config: Config) => TileShape,
  sourceOf: (config: Config) => AttentionSource,
): (choice: Choice) => AttentionKernel {
  const shaderFor = defineShader(name, (choice: Choice) => sourceOf(configure(choice)));
  const kernels = new Map<Shader, AttentionKernel>();
  return (choice) => {
    const shader = shaderFor(choice);
    if (!kernels.has(shader)) {
      const config = configure(choice);
      const [tile, { side, scores, outputs }] = [tileOf(config), GEMMS[config.pass]];
      const width = [...scores, ...outputs].reduce((all, { streamed }) => all + widthOf(config, streamed), 0);
      kernels.set(shader, { shader, tile, side, flopsPerRow: 2 * tile.blockM * width, isRedo: config.isRedo ?? false });
    }
    return kernels.get(shader) as AttentionKernel;
  };
}

/** One way of computing the GEMMs: on tensor cores, or in f32 FMAs. */
export interface Variant {
  readonly name: string;
  readonly dtypes: readonly FloatDType[];
  /** Why this device cannot run it, if it cannot. */
  obstacle?(context: Context): string | undefined;
  /** Head sizes are padded to a multiple of this. */
  readonly widthUnit: number;
  /** If not, its operands are f16: it needs the data's magnitudes, and marks rows for an exact kernel to redo. */
  readonly isExact: boolean;
  /** The passes that give `dk` and `dv`. */
  keyPasses(sizes: Pick<PassConfig, 'headSize' | 'valueSize'>): readonly Pass[];
  /** With `hasFewRows`, there are at most 16 resident rows, as in decoding, and a small tile streams fastest. */
  kernel(context: Context, config: PassConfig, hasFewRows: boolean): AttentionKernel;
}
