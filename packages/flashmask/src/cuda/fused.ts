// The launches of Hopper's fused backward, which takes five GEMMs where `dq` and `dkv` take seven. See `ordered-dq.cuh`.
import type { Context } from '@wgops/core';
import { backendOf, scratch } from '@wgops/core/kernel';
import type { CudaBackend } from '@wgops/cuda';
import { TILE } from '../plan/layout.js';
import type { AttentionCall } from '../webgpu/launch/grid.js';
import type { AttentionKernel } from '../webgpu/variant.js';
import { cudaAttention } from './kernel.js';
import { type KernelConfig, pieceBytesOf } from './tiling.js';

/** The rows and the columns of a piece of dQ's sum. */
const PIECE = 64;

/**
 * The order of the sum can leave a mask's longest work tiles for last, and grouped heads make them longer. With fewer
 * than this many to an SM, that tail costs more than two GEMMs do.
 */
const LEAST_GROUPED_TILES = 12;

/** A kernel for `dkv` that gives `dq` too, unless the call is better off with two. */
export function fusedBackward(
  context: Context,
  dkv: KernelConfig,
  call: AttentionCall,
  splits: number,
): AttentionKernel | undefined {
  const { tiles, lists, slots } = call.layout.query;
  const rows = call.batch * call.queryHeads * tiles * TILE;
  const pieces = (rows / PIECE) * (dkv.headSize / PIECE);
  const sumBytes = pieces * pieceBytesOf(dkv);
  const workTiles = call.batch * call.keyHeads * call.layout.key.tiles;
  const { gpu, maxTensorBytes } = backendOf<CudaBackend>(context);
  // Only the `dq` kernel has a row's dS before rounding, which bf16's correction needs under a soft cap.
  const needsDqKernel = dkv.dtype === 'bf16' && dkv.mods?.hasSoftcap;
  const isBuilt =
    dkv.family === 'hopper' && dkv.headSize <= 128 && !dkv.hasDropout && !dkv.mods?.bias && !needsDqKernel;
  const hasLongTail = call.keyHeads < call.queryHeads && workTiles < LEAST_GROUPED_TILES * gpu.multiprocessors;
  if (!isBuilt || hasLongTail || splits > 1 || sumBytes > maxTensorBytes) return undefined;

  const main = cudaAttention({ ...dkv, isFused: true });
  const finish = cudaAttention({ ...dkv, pass: 'dq', isFused: true, wantsF32: false });
  const launch: AttentionKernel['launch'] = (_context, own, uniforms) => {
    const bindings = {
      dqSum: scratch(context, [sumBytes / 4], 'f32'),
      turns: context.zeros([pieces], 'u32'),
      largest: dkv.dtype === 'bf16' ? context.zeros([4 * rows], 'u32') : undefined,
      ...own,
    };
    const words = { queryLists: lists, querySlots: slots, ...uniforms, workTiles };
    main.launch(context, bindings, words);
    finish.launch(context, bindings, { ...words, workTiles: rows / PIECE });
  };
  return { tile: main.tile, side: main.side, launch };
}
