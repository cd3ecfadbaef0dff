import type { Context, FloatDType } from '@wgops/core';
import { defineShader, type Shader } from '@wgops/core/kernel';
import type { Pass, SweepConfig, Tile } from './sweep/roles.js';
import type { SweepSource } from './sweep/shader.js';
import type { SweepUniform } from './sweep/task.js';

/** A sweep that is ready to launch. Its tile is known without generating its shader, which a warm-up does later. */
export interface Sweep {
  readonly shader: Shader<string, SweepUniform>;
  readonly tile: Tile;
}

/** A family of sweeps, one for each choice. As for `defineShader`, a choice is plain JSON. */
export function defineSweep<Choice, Config>(
  name: string,
  configure: (choice: Choice) => Config,
  tileOf: (config: Config) => Tile,
  sourceOf: (config: Config) => SweepSource,
): (choice: Choice) => Sweep {
  const shaderFor = defineShader(name, (choice: Choice) => sourceOf(configure(choice)));
  const sweeps = new Map<Shader, Sweep>();
  return (choice) => {
    const shader = shaderFor(choice);
    const sweep = sweeps.get(shader) ?? { shader, tile: tileOf(configure(choice)) };
    sweeps.set(shader, sweep);
    return sweep;
  };
}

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
