// How the GEMMs are divided among warps. Loading a B fragment costs about as much as one MMA with it, so it pays for a
// warp to hold more rows; but rows cost registers. A pair of warps holds twice the rows in the same registers: where a
// pass has two score GEMMs or two output GEMMs each warp takes one, and where it has one each takes half.
import { unroll } from '@wgops/core/internal';
import { type Code, type FragmentPlace, wgsl } from '@wgops/core/kernel';
import { GEMMS, type Operand, type Result, widthOf } from '../common/passes.js';
import { type MatrixConfig, type RowTiles, stagesOf } from './smem.js';

/** The columns of a resident tensor, or of a result, that one warp holds in fragments. */
export interface Slice<T> {
  readonly tensor: T;
  readonly first: number;
  readonly width: number;
}

/** One warp's share of a GEMM. */
export interface WarpTile {
  /** The slice that it reads as its A operand, or accumulates into. */
  readonly slice: number;
  readonly streamed: Operand;
  /** Its first streamed element, from the start of that tensor's stage in `smem`. */
  readonly streamedAt: number;
  /** The streamed rows that it covers, and the first one's column in `scores` or `probabilities`. */
  readonly tokens: number;
  readonly column: number;
}

/** The warp tiles of a pass's score GEMMs, or of its output GEMMs. */
export interface WarpTiles<T extends Operand | Result = Operand | Result> {
  /** What the fragments are called in WGSL. */
  readonly name: 'resident' | 'acc';
  readonly slices: readonly Slice<T>[];
  /** MMA steps. Each has the tiles that the warps of a pair run at once, from the same code. */
  readonly steps: readonly (readonly WarpTile[])[];
}

function inSteps({ warpsPerRow }: MatrixConfig, tiles: WarpTile[]): WarpTile[][] {
  return warpsPerRow === 1 ? tiles.map((tile) => [tile]) : [tiles];
}

export function scoreTiles(config: MatrixConfig): WarpTiles<Operand> {
  const { scores } = GEMMS[config.pass];
  const parts = Math.max(1, config.warpsPerRow / scores.length);
  const tokens = config.blockN / parts;
  const tiles = scores.flatMap(({ streamed }, slice) =>
    Array.from({ length: parts }, (_, part): WarpTile => {
      const streamedAt = part * tokens * stagesOf(config, streamed).stride;
      return { slice, streamed, streamedAt, tokens, column: slice * config.blockN + part * tokens };
    }),
  );
  const slices = scores.map(({ resident }) => ({ tensor: resident, first: 0, width: widthOf(config, resident) }));
  return { name: 'resident', slices, steps: inSteps(config, tiles) };
}

export function outputTiles(config: MatrixConfig): WarpTiles<Result> {
  const { outputs } = GEMMS[config.pass];
  const parts = Math.max(1, config.warpsPerRow / outputs.length);
  const slices = outputs.flatMap(({ result, streamed }, gemm) =>
    Array.from({ length: parts }, (_, part) => {
      const width = widthOf(config, result) / parts;
      return { tensor: result, first: part * width, width, streamed, column: gemm * config.blockN };
    }),
  );
  const tiles = slices.map(({ first, streamed, column }, slice): WarpTile => {
    return { slice, streamed, streamedAt: first / 8, tokens: config.blockN, column };
  });
  return { name: 'acc', slices, steps: inSteps(config, tiles) };
}

/** Whether the tiles divide into whole fragments, and alike for both warps of a pair. */
export function dividesEvenly(config: MatrixConfig): boolean {
  return [scoreTiles(config), outputTiles(config)].every(({ slices, steps }) =>
    steps.every((tiles) =>
      tiles.every(({ slice, tokens }) => {
        const { width } = slices[slice];
        return width === slices[tiles[0].slice].width && width % 16 === 0 && tokens % config.fragment === 0;
      }),
    ),
  );
}

/** A WGSL expression for a number that depends on which tile of an MMA step this warp has. */
export function byWarp(tiles: readonly WarpTile[], of: (tile: WarpTile) => number): string {
  const [first, second = first] = tiles.map(of);
  if (first === second) return `${first}u`;
  return first < second
    ? `${first}u + warpColumn * ${second - first}u`
    : `${second}u + (1u - warpColumn) * ${first - second}u`;
}

/** `body` for each of `count` places along a row: unrolled, or in a loop whose bound the compiler cannot see. */
export function alongRow(
  { unrolls }: MatrixConfig,
  counter: string,
  count: number,
  body: (index: number | string) => Code,
): string {
  if (unrolls) return unroll(count, (index) => ['{', body(index), '}']);
  return wgsl`
    for (var ${counter} = 0u; ${counter} < ${count}u * min(params.groups, 1u); ${counter}++) {
      ${body(counter)}
    }`;
}

/** The variable that holds one of a warp's fragments: row `m` of them, at `index` along it. */
export function fragmentOf({ name }: WarpTiles, step: number, m: number, index: number | string): string {
  return `${name}${step}_${m}[${index}]`;
}

/** The place in `smem` of fragment `(m, n)` of this warp's rows, counted from the element `start`. */
export function warpPlace(
  { fragment, fragmentsM }: MatrixConfig,
  { stride, density, toEven, toOdd }: RowTiles,
  start: string,
  m: number,
  n: number | string,
): FragmentPlace {
  const first =
    fragmentsM === 1
      ? `warpRow / 2u * ${toEven}u + warpRow % 2u * ${toOdd}u`
      : `warpRow * ${(fragmentsM / 2) * toEven}u`;
  const row = `${first} + ${(m >> 1) * toEven + (m % 2) * toOdd}u`;
  return { array: 'smem', offset: `${row} + ${start} + ${n} * ${fragment / density}u`, stride };
}
