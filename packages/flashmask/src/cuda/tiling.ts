// The tile sizes of the CUDA kernels, and the shared memory that they come to.
import { GEMMS, type Pass, type PassConfig } from '../webgpu/common/passes.js';

export type Family = 'hopper' | 'mma';

/** All that a CUDA kernel's code depends on. Its head sizes are those of `roundedSizes`. */
export interface KernelConfig extends Pick<PassConfig, 'pass' | 'dtype' | 'headSize' | 'valueSize' | 'hasDropout'> {
  readonly family: Family;
  readonly hasOutLow: boolean;
  readonly hasNegativeScale: boolean;
  /** A forward with so few rows that a small tile streams fastest. */
  readonly hasFewRows: boolean;
  /** The caller wants `dk` in f32. */
  readonly wantsF32: boolean;
}

export interface Tiling {
  readonly blockM: number;
  readonly blockN: number;
  /** Pipeline stages of the streamed tiles. */
  readonly stages: number;
}

type Row = [blockM: number, blockN: number, stages: number];
type Rows = Record<Exclude<Pass, 'stats'> | 'fewRows', Row>;

/** By head size. The limits are 232 registers and 227 KiB. `dkv` at 256 does not fit, and is never asked for. */
// biome-ignore format: a table
const HOPPER: Record<number, Partial<Rows>> = {
  64:  { forward: [128, 128, 4], dq: [128, 128, 4], dkv: [128, 128, 4] },
  128: { forward: [128, 128, 2], dq: [128, 128, 2], dkv: [128, 64, 4] },
  192: { forward: [128, 128, 2], dq: [128, 64, 3],  dkv: [128, 32, 4] },
  256: { forward: [128, 64, 2],  dq: [128, 32, 2],  dk: [128, 32, 2], dv: [128, 64, 2] },
};

/** The limits are 255 registers and the 99 KiB of sm_86, which lets an A100 or an H100 run two blocks at once. */
// biome-ignore format: a table
const MMA: Record<number, Partial<Rows>> = {
  64:  { forward: [128, 64, 2], fewRows: [64, 128, 2], dq: [128, 32, 2], dkv: [64, 64, 2] },
  128: { forward: [128, 64, 2], fewRows: [64, 64, 2],  dq: [128, 32, 2], dkv: [64, 64, 2] },
  192: { forward: [128, 32, 2], fewRows: [64, 32, 2],  dq: [64, 32, 2],  dkv: [64, 32, 2] },
  256: { forward: [64, 32, 2],  fewRows: [64, 32, 2],  dq: [64, 16, 2],  dk: [64, 16, 2], dv: [64, 32, 2] },
};

/** The sizes of the kernel that takes these. It fills the columns beyond them with zeros as it loads. */
export function roundedSizes({ headSize, valueSize }: Pick<PassConfig, 'headSize' | 'valueSize'>): [number, number] {
  const size = [64, 128].find((size) => headSize <= size && valueSize <= size);
  if (size) return [size, size];
  return headSize <= 192 && valueSize <= 128 ? [192, 128] : [256, 256];
}

export function tilingOf({ family, pass, headSize, hasFewRows }: KernelConfig): Tiling {
  const rows = (family === 'hopper' ? HOPPER : MMA)[headSize];
  const [blockM, blockN, stages] = (hasFewRows ? rows.fewRows : (rows[pass as keyof Rows] ?? rows.dkv)) as Row;
  return { blockM, blockN, stages };
}

/** An upper bound on `sizeof(Shared)`, which the kernel asserts. */
export function sharedBytesOf(config: KernelConfig): number {
  const { pass, headSize, valueSize, hasDropout } = config;
  const { blockM, blockN, stages } = tilingOf(config);
  const { side, scores } = GEMMS[pass];
  const resident = 2 * blockM * (headSize + (scores.length > 1 ? valueSize : 0));
  const info = blockM * Math.max(blockN / 8, 4) + 4 * blockN * ((side === 'key' ? 2 : 0) + Number(hasDropout)) + 48;
  return resident + stages * (2 * blockN * (headSize + valueSize) + info) + 512;
}
