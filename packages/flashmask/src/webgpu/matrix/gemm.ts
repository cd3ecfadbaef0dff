// The GEMMs of one iteration, as each warp's MMAs. `m`, `n` and `k` count fragments.
import { unroll } from '@wgops/core/internal';
import { type Code, type FragmentPlace, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { stageOffset, type WhichBlock } from './loads.js';
import { type MatrixConfig, smemLayout, stagesOf } from './smem.js';
import { alongRow, byWarp, fragmentOf, outputTiles, scoreTiles, type WarpTile, warpPlace } from './warp-tiles.js';

/** The place of a fragment of this warp's part of a streamed block. */
function streamedPlace(
  config: MatrixConfig,
  tiles: readonly WarpTile[],
  block: WhichBlock,
  row: number,
  column: number | string,
): FragmentPlace {
  const { fragment } = config;
  const { stride } = stagesOf(config, tiles[0].streamed);
  const start = byWarp(tiles, ({ streamed, streamedAt }) => stagesOf(config, streamed).start + streamedAt);
  const [first, second = first] = tiles.map(({ streamed }) => stageOffset(config, streamed, block));
  const stage = first === second ? first : `${first} * (1u - warpColumn) + ${second} * warpColumn`;
  const offset = `${start} + ${stage} + ${row * fragment * stride}u + ${column} * ${fragment / 8}u`;
  return { array: 'smem', offset, stride };
}

/** `resident · streamedᵀ`, into shared memory. `k` is the outer loop, which keeps several MMAs in flight. */
export function scoreGemms(config: MatrixConfig): Code {
  const { fragmentsM, fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { scores } = smemLayout(config);
  const resident = scoreTiles(config);
  return resident.steps.map((tiles, step) => {
    const [{ tokens, slice }] = tiles;
    const eachScore = (body: (score: string, m: number, n: number) => string): string =>
      unroll(tokens / fragment, (n) => unroll(fragmentsM, (m) => body(`score${m}_${n}`, m, n)));
    const multiply = (k: number | string): string => wgsl`
      ${unroll(tokens / fragment, (n) => `let b${n} = ${matrix.rightTransposed(streamedPlace(config, tiles, 'current', n, k))};`)}
      ${eachScore((score, m, n) => matrix.accumulate(score, fragmentOf(resident, step, m, k), `b${n}`))}`;
    const start = byWarp(tiles, ({ column }) => scores.start + column / scores.density);
    return wgsl`
      {
        ${eachScore((score) => `var ${score} = ${matrix.resultType}();`)}
        ${alongRow(config, 'kTile', resident.slices[slice].width / fragment, multiply)}
        ${eachScore((score, m, n) => matrix.store(warpPlace(config, scores, start, m, n), score))}
      }`;
  });
}

/** Loads the warp's fragments of P or dS. */
function loadLeftOperands(config: MatrixConfig): Code {
  const { fragmentsM, fragment, blockN } = config;
  const { probabilities } = smemLayout(config);
  return outputTiles(config).steps.map((tiles, step) => {
    const start = byWarp(tiles, ({ column }) => probabilities.start + column / probabilities.density);
    const load = (m: number, k: number): string =>
      `let a${step}_${m}_${k} = ${matrixSyntax(fragment).left(warpPlace(config, probabilities, start, m, k))};`;
    return unroll(blockN / fragment, (k) => unroll(fragmentsM, (m) => load(m, k)));
  });
}

/** B fragments that fit in the registers which the score GEMMs have freed. */
const PRELOADED_FRAGMENTS = 4;

/**
 * `accumulators += (P or dS) · streamed`. The code `afterLoads` runs as soon as the block in shared memory is no longer
 * needed, which is a few MMAs before the end.
 */
export function outputGemms(config: MatrixConfig, block: WhichBlock, afterLoads?: Code): Code {
  const { fragmentsM, fragment, blockN } = config;
  const matrix = matrixSyntax(fragment);
  const accumulators = outputTiles(config);
  const kSteps = accumulators.steps.flatMap((tiles, step) =>
    Array.from({ length: blockN / fragment }, (_, k) => ({
      count: accumulators.slices[tiles[0].slice].width / fragment,
      load: (n: number | string): string =>
        `let b${step}_${k}_${n} = ${matrix.right(streamedPlace(config, tiles, block, k, n))};`,
      multiply: (n: number | string): string =>
        unroll(fragmentsM, (m) =>
          matrix.accumulate(fragmentOf(accumulators, step, m, n), `a${step}_${m}_${k}`, `b${step}_${k}_${n}`),
        ),
    })),
  );
  const last = kSteps[kSteps.length - 1];
  const preloaded = afterLoads && config.unrolls ? Math.min(PRELOADED_FRAGMENTS, last.count) : 0;
  return [
    loadLeftOperands(config),
    kSteps.map((kStep) =>
      alongRow(config, 'nTile', kStep.count - (kStep === last ? preloaded : 0), (n) => [
        kStep.load(n),
        kStep.multiply(n),
      ]),
    ),
    unroll(preloaded, (at) => last.load(last.count - preloaded + at)),
    afterLoads,
    unroll(preloaded, (at) => last.multiply(last.count - preloaded + at)),
  ];
}
