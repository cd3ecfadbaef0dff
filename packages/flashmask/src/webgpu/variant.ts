import type { Context, FloatDType, Tensor } from '@wgops/core';
import { createMemo, defineShader, dispatch, type Shader, scaledToGpu } from '@wgops/core/kernel';
import type { Side } from '../plan/layout.js';
import { TILE } from '../plan/layout.js';
import { GEMMS, type Pass, type PassConfig, type TileShape, widthOf } from './common/passes.js';
import type { Uniform } from './common/scheduler.js';
import type { AttentionSource } from './common/shader.js';
import type { AttentionCall } from './launch/grid.js';
import type { Visits } from './magnitudes.js';

export type Bindings = Readonly<Record<string, Tensor | undefined>>;

/** A mainloop that is ready to launch. Its tile is known without generating its code, which a warm-up does later. */
export interface AttentionKernel {
  readonly tile: TileShape;
  /** The resident side. */
  readonly side: Side;
  launch(context: Context, bindings: Bindings, uniforms: Readonly<Record<Uniform, number>>): void;
}

export interface ShaderKernel extends AttentionKernel {
  readonly shader: Shader<string, Uniform>;
}

/** Workgroups that share the work tiles of a redo. They fill an H200 a few times. */
const REDO_GROUPS = 1024;

/** A step of decoding binds a whole cache, and the host does not know how much of it is live. */
const ASSUMED_STEP_BYTES = 2 ** 24;

function shaderKernel(
  shader: ShaderKernel['shader'],
  config: PassConfig & { isRedo?: boolean },
  tile: TileShape,
): ShaderKernel {
  const { side, scores, outputs } = GEMMS[config.pass];
  const width = [...scores, ...outputs].reduce((all, { streamed }) => all + widthOf(config, streamed), 0);
  const launch: AttentionKernel['launch'] = (context, bindings, uniforms) => {
    const { workTiles, queryLength, keyLength, packedHeads, splits } = uniforms;
    const groups = config.isRedo ? Math.min(workTiles, scaledToGpu(context, REDO_GROUPS)) : workTiles;
    // The host does not know what a mask hides, so this is the work of a full one.
    const streamedRows = (side === 'key' ? queryLength * packedHeads : keyLength) / splits;
    const flopsPerGroup = Math.ceil(workTiles / Math.max(groups, 1)) * 2 * tile.blockM * streamedRows * width;
    const movedBytes = uniforms.lengths > 0 && queryLength < TILE ? ASSUMED_STEP_BYTES : undefined;
    dispatch(context, shader, { bindings, uniforms, groups, flopsPerGroup, movedBytes });
  };
  return { shader, tile, side, launch };
}

/** A family of kernels, one for each choice. As for `defineShader`, a choice is plain JSON. */
export function defineKernels<Choice, Config extends PassConfig & { isRedo?: boolean }>(
  name: string,
  configure: (choice: Choice) => Config,
  tileOf: (config: Config) => TileShape,
  sourceOf: (config: Config) => AttentionSource,
): (choice: Choice) => ShaderKernel {
  const shaderFor = defineShader(name, (choice: Choice) => sourceOf(configure(choice)));
  const kernels = createMemo<ShaderKernel>();
  return (choice) =>
    kernels(choice, () => {
      const config = configure(choice);
      return shaderKernel(shaderFor(choice), config, tileOf(config));
    });
}

/** One way of computing the mainloops. `launch/` has what all share: the order of launches, and the kernels around them. */
export interface Variant {
  readonly name: string;
  readonly backend: 'wgsl' | 'cuda';
  readonly dtypes: readonly FloatDType[];
  /** Why this device cannot run it, if it cannot. */
  obstacle?(context: Context): string | undefined;
  /** Head sizes are padded to a multiple of this. */
  readonly widthUnit: number;
  /** What takes its place for heads that are `isWide`. */
  readonly whenWide?: Variant;
  /** If not, it marks rows for an exact kernel to redo. */
  readonly isExact: boolean;
  /** Whether it is faster than `decode/` for a call with this few rows to a key head. */
  beatsDecoding(rows: number, dtype: FloatDType): boolean;
  /** The `magnitudes` that its kernels scale by, if they need any. The backward's preprocess adds those of `dOut`. */
  measure?(
    context: Context,
    visits: Visits,
    operands: Record<'q' | 'k' | 'v', Tensor>,
    isForward: boolean,
  ): Tensor | undefined;
  /** The passes that give `dk` and `dv`. */
  keyPasses(call: AttentionCall): readonly Pass[];
  kernel(context: Context, config: PassConfig, call: AttentionCall): AttentionKernel;
  /** A kernel for the `dkv` pass that gives `dq` too, if it has one that suits the call. */
  fusedKernel?(context: Context, config: PassConfig, call: AttentionCall, splits: number): AttentionKernel | undefined;
}
