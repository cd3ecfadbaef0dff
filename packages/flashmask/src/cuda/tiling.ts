// The tile sizes of the CUDA kernels, and the shared memory that they come to.
import { GEMMS, isWide, type Pass, type PassConfig } from '../webgpu/common/passes.js';

export type Family = 'hopper' | 'mma';

/** All that a CUDA kernel's code depends on. Its head sizes are those of `roundedSizes`. */
export interface KernelConfig
  extends Pick<PassConfig, 'pass' | 'dtype' | 'headSize' | 'valueSize' | 'hasDropout' | 'mods' | 'isPaged'> {
  readonly family: Family;
  readonly hasOutLow: boolean;
  readonly hasNegativeScale: boolean;
  /** A forward with so few rows that a small tile streams fastest. */
  readonly hasFewRows: boolean;
  /** The caller wants `dk` in f32. */
  readonly wantsF32: boolean;
  /** One of the fused backward's two kernels: `dkv` then adds up dQ too, and `dq` only finishes that sum. */
  readonly isFused: boolean;
}

export interface Tiling {
  readonly blockM: number;
  readonly blockN: number;
  /** Pipeline stages of the first streamed tile, and of the second. */
  readonly stages: number;
  readonly secondStages: number;
}

type Row = [blockM: number, blockN: number, stages: number, secondStages?: number];
type Rows = Record<Exclude<Pass, 'stats'> | 'fewRows' | 'fused', Row>;

/** By head size. The limits are 232 registers and 227 KiB. `dkv` at 256 does not fit, and is never asked for. */
// biome-ignore format: a table
const HOPPER: Record<number, Partial<Rows>> = {
  64:  { forward: [128, 128, 4], dq: [128, 128, 4], dkv: [128, 128, 4], fused: [128, 128, 3, 2] },
  128: { forward: [128, 128, 2], dq: [128, 128, 2], dkv: [128, 64, 4],  fused: [128, 64, 3, 2] },
  192: { forward: [128, 128, 2], dq: [128, 64, 3],  dkv: [128, 32, 4] },
  256: { forward: [128, 64, 2],  dq: [128, 32, 2],  dk: [128, 32, 2], dv: [128, 64, 2] },
};

/**
 * The limits are 255 registers and the 99 KiB of sm_86, which lets an A100 or an H100 run two blocks at once.
 * Above 256, all four warps compute the same scores, and each a quarter of the results' columns.
 */
// biome-ignore format: a table
const MMA: Record<number, Partial<Rows>> = {
  64:  { forward: [128, 64, 2], fewRows: [64, 128, 2], dq: [128, 32, 2], dkv: [64, 64, 2] },
  128: { forward: [128, 64, 2], fewRows: [64, 64, 2],  dq: [128, 32, 2], dkv: [64, 64, 2] },
  192: { forward: [128, 32, 2], fewRows: [64, 32, 2],  dq: [64, 32, 2],  dkv: [64, 32, 2] },
  256: { forward: [64, 32, 2],  fewRows: [64, 32, 2],  dq: [64, 16, 2],  dk: [64, 16, 2], dv: [64, 32, 2] },
  512: { forward: [16, 16, 2],  dq: [16, 16, 2], dkv: [16, 16, 2] },
  576: { forward: [16, 16, 2] },
};

/** Where the registers that dropout takes would make a tiling spill. */
const WITH_DROPOUT: Record<Family, Record<number, Partial<Rows>>> = {
  hopper: { 64: { dkv: [128, 64, 4] } },
  mma: { 128: { forward: [128, 32, 2], dq: [64, 64, 2] }, 192: { dkv: [64, 16, 2] } },
};

/** Where the streamed rows' positions would not fit, in shared memory or in registers. */
const WITH_POSITIONS: typeof WITH_DROPOUT = {
  hopper: { 64: { fused: [128, 128, 2] }, 128: { dq: [128, 64, 4] }, 192: { forward: [128, 64, 2] } },
  mma: { 128: { dkv: [64, 32, 2] } },
};

/** The sizes of the kernel that takes these. It fills the columns beyond them with zeros as it loads. */
export function roundedSizes({ headSize, valueSize }: Pick<PassConfig, 'headSize' | 'valueSize'>): [number, number] {
  const size = [64, 128].find((size) => headSize <= size && valueSize <= size);
  if (size) return [size, size];
  if (isWide({ headSize, valueSize })) return [headSize <= 512 ? 512 : 576, 512];
  return headSize <= 192 && valueSize <= 128 ? [192, 128] : [256, 256];
}

/** How many blocks' infos a kernel holds. On Hopper they are written ahead of the tiles. */
export function infoStagesOf({ family, isFused, headSize }: KernelConfig): number {
  return family === 'mma' ? 2 : isFused && headSize === 64 ? 4 : 6;
}

/** `sizeof(DqPiece)`. */
export function pieceBytesOf({ dtype }: Pick<KernelConfig, 'dtype'>): number {
  return 64 * 4 * (dtype === 'bf16' ? 66 : 64);
}

export function isFinish({ pass, isFused }: KernelConfig): boolean {
  return isFused && pass === 'dq';
}

export function tilingOf(config: KernelConfig): Tiling {
  const rows = (config.family === 'hopper' ? HOPPER : MMA)[config.headSize];
  const name = config.hasFewRows ? 'fewRows' : config.isFused ? 'fused' : (config.pass as keyof Rows);
  const from = (table: typeof WITH_DROPOUT): Row | undefined => table[config.family][config.headSize]?.[name];
  const own = (config.mods?.hasPositions && from(WITH_POSITIONS)) || (config.hasDropout && from(WITH_DROPOUT));
  const [blockM, blockN, stages, secondStages = stages] = (own || rows[name] || rows.dkv) as Row;
  return { blockM, blockN, stages, secondStages };
}

/** For barriers, work tiles and turns. */
const BOOKKEEPING_BYTES = { mma: 384, hopper: 1024, fused: 1536 };

/** An upper bound on `sizeof(Shared)`, which the kernel asserts. */
export function sharedBytesOf(config: KernelConfig): number {
  if (isFinish(config)) return 0;
  const { pass, headSize, valueSize, hasDropout, isFused, mods } = config;
  const { blockM, blockN, stages, secondStages } = tilingOf(config);
  const { side, scores } = GEMMS[pass];
  const resident = 2 * blockM * (headSize + (scores.length > 1 ? valueSize : 0));
  const streamed = 2 * blockN * (stages * headSize + secondStages * valueSize);
  const statistics = (side === 'key' ? 8 : 0) + (isFused ? 6 : 0) + (hasDropout ? 4 : 0) + (mods?.hasPositions ? 4 : 0);
  const infos =
    infoStagesOf(config) *
    (Math.max(blockM, 32) * Math.max(blockN / 8, 4) + blockN * statistics + (mods?.hasAlibi ? 64 : 48));
  // Two stages of dS, and two pieces.
  const dq = isFused ? 2 * (2 * blockM * blockN + pieceBytesOf(config)) : 0;
  return resident + streamed + infos + dq + BOOKKEEPING_BYTES[isFused ? 'fused' : config.family];
}
