import { GEMMS, type PassConfig, type TileShape } from '../common/passes.js';

/** A tile, and how its threads share it. It needs a thread for each row, and in the backward for each vec4 of P. */
export interface PortableTiling extends TileShape {
  /** The rows of a thread's register tile in the score GEMMs, and in the output GEMMs. */
  readonly scoreRows: number;
  readonly outputRows: number;
}

export type PortableConfig = PassConfig & PortableTiling & { readonly isRedo: boolean };

type Row = [threads: number, blockM: number, blockN: number, scoreRows: number, outputRows: number];

/**
 * By the widest head that each is for, and up to 256 as timed on an H200. Up to 512, none gives a thread more than 128 registers of tiles.
 * None needs more than WebGPU's default 16 KiB of shared memory. The `scoreRows` of `dkv` are even.
 *
 * `dq` and `dkv` split each dot product over equally many threads, and `stats` takes the tiling of `dq`. So all three add
 * up a score in one order, and get the same bits for it. At huge scores, one bit would change P many times over.
 */
// biome-ignore format: a table
const TILINGS: readonly Readonly<{ width: number } & Record<'forward' | 'dq' | 'dkv', Row>>[] = [
  { width: 16,  forward: [64, 64, 4, 1, 2],  dq: [64, 32, 4, 2, 2],  dkv: [64, 32, 4, 2, 2] },
  { width: 32,  forward: [64, 64, 8, 2, 4],  dq: [128, 64, 8, 1, 4], dkv: [64, 64, 4, 2, 8] },
  { width: 64,  forward: [64, 64, 8, 2, 8],  dq: [64, 32, 8, 2, 4],  dkv: [64, 32, 4, 2, 8] },
  { width: 128, forward: [128, 64, 4, 2, 8], dq: [128, 32, 4, 2, 8], dkv: [128, 32, 4, 2, 8] },
  { width: 256, forward: [128, 32, 4, 2, 8], dq: [128, 16, 4, 2, 8], dkv: [128, 16, 4, 2, 8] },
  { width: 576, forward: [128, 16, 4, 2, 8], dq: [128, 8, 4, 2, 8],  dkv: [128, 8, 4, 2, 8] },
];

export function portableTiling({ pass, headSize, valueSize }: PassConfig): PortableTiling {
  const tilings = TILINGS.find(({ width }) => width >= Math.max(headSize, valueSize)) as (typeof TILINGS)[number];
  const [threads, blockM, blockN, scoreRows, outputRows] =
    tilings[pass === 'forward' ? pass : GEMMS[pass].side === 'query' ? 'dq' : 'dkv'];
  // `dv` alone has one score GEMM for all its threads. Halving their rows keeps their columns, and so the order of
  // addition: a gradient has the same bits whichever others are wanted.
  return { threads, blockM, blockN, scoreRows: pass === 'dv' ? scoreRows / 2 : scoreRows, outputRows };
}
