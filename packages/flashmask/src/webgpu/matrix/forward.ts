// FlashAttention's forward on tensor cores. Q and the accumulators of O stay in fragments, and K and V stream past.
//
// The mainloop is software-pipelined, with two barriers an iteration: first the tensor cores compute this block's S and
// the previous block's P V, and then the lanes take this block's softmax. `kernel.ts` explains the shape of the loops.
import { unroll } from '@wgops/core/internal';
import { type FragmentPlace, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import type { AttentionSource } from '../common/shader.js';
import { eachVec4, loadScores, onlineSoftmax, storeP } from '../common/softmax.js';
import { startsAtOwnKey } from './accuracy.js';
import { outputGemms, scoreGemms } from './gemm.js';
import { matrixSource, prologue } from './kernel.js';
import { laneScores } from './lanes.js';
import { loaderOf } from './loads.js';
import { loadMaskRecords, maskTest } from './mask.js';
import { laneColumns, type MatrixConfig, smemLayout } from './smem.js';
import { storeAccumulators } from './transfer.js';
import { alongRow, byWarp, fragmentOf, outputTiles, scoreTiles, warpPlace } from './warp-tiles.js';

export function forwardSource(config: MatrixConfig): AttentionSource {
  const [keys, values] = [loaderOf(config, ['k', 'stats']), loaderOf(config, ['v'])];
  const scores = laneScores(config);

  const iteration = wgsl`
    let blockEnd = block.start + ${config.blockN}u;
    let nextStart = select(nextRun.start, blockEnd, blockEnd < block.runEnd);
    ${keys.load('nextStart')}
    // S = Q K^T
    ${scoreGemms(config)}
    ${loadMaskRecords(config)}
    ${values.load('block.start')}
    // O += P V, for the previous block
    ${outputGemms(config, 'previous')}
    workgroupBarrier();

    // Hidden scores become LOWEST, which stands for minus infinity.
    ${loadScores(scores)}
    ${applyMask(scores, 'LOWEST', maskTest(config))}
    // The online softmax: P = exp2(S - rowMax), and rowSum += the sum of P.
    ${onlineSoftmax(scores)}
    ${eachVec4(scores, (i) => storeP(scores, i))}
    ${keys.store('next', 'nextStart')}
    ${values.store('current', 'block.start')}
    iteration++;
    block.start = blockEnd;

    // Did any row's maximum move? The flag names the block, so it never needs clearing. Reading it is a barrier.
    pendingRescale = rescale;
    if (rescale != 1.0) { atomicStore(&rescaleAfter, blockEnd); }
    mustRescale = workgroupUniformLoad(&rescaleAfter) == blockEnd;
    if (mustRescale | (blockEnd >= block.runEnd)) { break; }`;

  const kernel = wgsl`
    var rowMax = LOWEST;
    ${startsAtOwnKey(config) && ownLogit(config)}
    var rowSum = 0.0;
    ${prologue(config, keys, values)}
    // The mainloop: over the runs of the block list, and within that over a run's blocks.
    loop {
      var nextRun = block;
      seekRun(list, &nextRun, 0u);
      var pendingRescale = 1.0;
      var mustRescale = false;
      loop {
        ${unroll(config.copies, () => ['{', iteration, '}'])}
      }
      if (mustRescale) {
        // O *= exp2(the old rowMax - the new one)
        ${rescaleAccumulators(config)}
      }
      if (block.start >= block.runEnd) { block = nextRun; }
      if (!exists(block)) { break; }
    }
    // O += P V, for the last block
    ${outputGemms(config, 'previous')}
    // The epilogue: lse = rowMax + log(rowSum), and out = O / rowSum.
    let wholeSum = sumOverRow(rowSum);
    if (isLeader) { rowFactors[rowIndex] = finishRow(work, softmaxRow, scales, rowMax, wholeSum, true); }
    ${storeAccumulators(config)}`;

  return matrixSource(config, kernel);
}

/** Sets `rowMax` to the logit of the row's own key, if the records show that key. A cache's plan may have no records. */
function ownLogit({ headSize }: MatrixConfig): string {
  const chunks = `${headSize / 8}u`;
  return wgsl`
    let ownKey = u32(rowInfo.scoreRow.position);
    if (params.splits == 1u && params.lengths == 0u && !hides(recordOf(list, ownKey), rowInfo.token)) {
      var products = vec4f();
      for (var chunk = 0u; chunk < ${chunks}; chunk++) {
        let ofQuery = q[softmaxRow.index * ${chunks} + chunk];
        let ofKey = k[streamedIndex(list, ownKey, 0u, chunk, ${chunks})];
        products += unpackQuad(ofQuery.xy) * unpackQuad(ofKey.xy) + unpackQuad(ofQuery.zw) * unpackQuad(ofKey.zw);
      }
      let own = logitsOf(vec4f(dot(products, vec4f(1.0))), params.scale, rowInfo.scoreRow, ownKey);
      if (isFinite(own.values.x) && !own.hidden.x) { rowMax = max(own.values.x, LOWEST); }
    }`;
}

/**
 * Multiplies each row of O by its `pendingRescale`. Lanes cannot reach into a fragment, so O passes through shared memory,
 * a few columns at a time, in the place of S. On ordinary data this hardly ever runs after a row's first block.
 */
function rescaleAccumulators(config: MatrixConfig): string {
  const { fragmentsM, fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { scores } = smemLayout(config);
  const [tiles] = scoreTiles(config).steps;
  const accumulators = outputTiles(config);
  const start = byWarp(tiles, ({ column }) => scores.start + column / scores.density);
  const [{ width }] = accumulators.slices;
  const columns = width % tiles[0].tokens === 0 ? tiles[0].tokens : 16;
  const scale = (i: number): string =>
    `smem[scoresAt + ${i}u] = bitcast<vec4u>(bitcast<vec4f>(smem[scoresAt + ${i}u]) * pendingRescale);`;
  return alongRow(config, 'round', width / columns, (round) => {
    const eachFragment = (body: (accumulator: string, place: FragmentPlace) => string): string =>
      unroll(columns / fragment, (n) =>
        unroll(fragmentsM, (m) =>
          body(
            fragmentOf(accumulators, 0, m, `${round} * ${columns / fragment} + ${n}`),
            warpPlace(config, scores, start, m, n),
          ),
        ),
      );
    return wgsl`
      ${eachFragment((accumulator, place) => matrix.store(place, accumulator))}
      workgroupBarrier();
      ${unroll(laneColumns(config) / 4, scale)}
      workgroupBarrier();
      ${eachFragment((accumulator, place) => `${accumulator} = ${matrix.result(place)};`)}
      workgroupBarrier();`;
  });
}
