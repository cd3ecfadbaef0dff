import type { Context, FloatDType } from '@wgops/core';
import { defineShader, type Shader } from '@wgops/core/kernel';
import type { Side } from '../plan/layout.js';
import { type Pass, ROLES, type SweepConfig, type Tile, widthOf } from './sweep/roles.js';
import type { SweepSource } from './sweep/shader.js';
import type { SweepUniform } from './sweep/task.js';

/** A sweep that is ready to launch. Its tile is known without generating its shader, which a warm-up does later. */
export interface Sweep {
  readonly shader: Shader<string, SweepUniform>;
  readonly tile: Tile;
  readonly side: Side;
  /** Floating-point operations for each streamed row of one task. */
  readonly flopsPerRow: number;
  readonly isRedo: boolean;
}

function describeSweep(shader: Sweep['shader'], config: SweepConfig & { isRedo?: boolean }, tile: Tile): Sweep {
  const { side, products, sums } = ROLES[config.pass];
  const width = [...products, ...sums].reduce((all, { streamed }) => all + widthOf(config, streamed), 0);
  return { shader, tile, side, flopsPerRow: 2 * tile.rows * width, isRedo: config.isRedo ?? false };
}

/** A family of sweeps, one for each choice. As for `defineShader`, a choice is plain JSON. */
export function defineSweep<Choice, Config extends SweepConfig>(
  name: string,
  configure: (choice: Choice) => Config,
  tileOf: (config: Config) => Tile,
  sourceOf: (config: Config) => SweepSource,
): (choice: Choice) => Sweep {
  const shaderFor = defineShader(name, (choice: Choice) => sourceOf(configure(choice)));
  const sweeps = new Map<Shader, Sweep>();
  return (choice) => {
    const shader = shaderFor(choice);
    if (!sweeps.has(shader)) {
      const config = configure(choice);
      sweeps.set(shader, describeSweep(shader, config, tileOf(config)));
    }
    return sweeps.get(shader) as Sweep;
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
  /** If not, its operands are f16: it needs the data's ranges measured, and marks rows for an exact sweep to redo. */
  readonly isExact: boolean;
  /** The passes that give `dk` and `dv`. */
  keyPasses(sizes: Pick<SweepConfig, 'headSize' | 'valueSize'>): readonly Pass[];
  /** With `hasFewRows`, there are at most 16 rows to own, as in decoding, and a small tile streams fastest. */
  sweep(context: Context, config: SweepConfig, hasFewRows: boolean): Sweep;
}
