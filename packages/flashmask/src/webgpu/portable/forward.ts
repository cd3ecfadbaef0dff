// FlashAttention's forward in f32, without tensor cores. Q and the accumulators of O stay in registers, and K and V
// stream past through shared memory.
import { wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import type { AttentionSource } from '../common/shader.js';
import { eachVec4, loadScores, onlineSoftmax, storeP, sumOverVec4s, withDropout } from '../common/softmax.js';
import { portableKernel } from './kernel.js';
import type { PortableConfig } from './tiling.js';

export function forwardSource(config: PortableConfig): AttentionSource {
  const kernel = portableKernel(config);
  const { scores, loads } = kernel;
  return kernel.source(wgsl`
    var rowMax = LOWEST;
    var rowSum = 0.0;
    ${kernel.prologue}
    ${loads.start}
    for (var iteration = 0u; exists(block); iteration++) {
      let isMasked = needsMask(block);
      ${kernel.loadStats}
      // S = Q K^T
      ${kernel.scoreGemms}
      workgroupBarrier();
      if (hasRow) {
        // Hidden scores become LOWEST, which stands for minus infinity.
        ${loadScores(scores)}
        ${applyMask(scores, 'LOWEST')}
        // The online softmax: P = exp2(S - rowMax), and rowSum += the sum of P.
        ${onlineSoftmax(scores)}
        ${eachVec4(scores, (i) => storeP(scores, i))}
        rowFactors[rowIndex] = rescale;
      }
      ${loads.beforeOutputGemms}
      // O = O * exp2(the old rowMax - the new one) + P V
      ${kernel.rescaleAccumulators()}
      ${kernel.outputGemms()}
      ${loads.afterOutputGemms}
    }
    workgroupBarrier();
    // The epilogue: lse = rowMax + log(rowSum), and out = O / rowSum.
    if (hasRow) { rowFactors[rowIndex] = finishRow(work, softmaxRow, scales, rowMax, rowSum, true); }
    workgroupBarrier();
    ${kernel.storeAccumulators()}`);
}

/** The `stats` pass: the same online softmax, which accumulates `delta = Σ P dP` in place of O. */
export function statsSource(config: PortableConfig): AttentionSource {
  const kernel = portableKernel(config);
  const { scores, loads } = kernel;
  const deltaTerm = (i: number): string =>
    `select(${withDropout(scores, i, `p${i}`)} * ${scores.load(1, i)}, vec4f(), hidden${i})`;
  return kernel.source(wgsl`
    var rowMax = LOWEST;
    var rowSum = 0.0;
    var deltaSum = 0.0;
    ${kernel.prologue}
    ${loads.start}
    for (var iteration = 0u; exists(block); iteration++) {
      ${kernel.loadStats}
      // S = Q K^T, and dP = dO V^T
      ${kernel.scoreGemms}
      workgroupBarrier();
      if (hasRow) {
        ${[loadScores(scores), applyMask(scores, 'LOWEST'), onlineSoftmax(scores)]}
        deltaSum = deltaSum * rescale + ${sumOverVec4s(scores, deltaTerm)};
      }
      ${[loads.beforeOutputGemms, loads.afterOutputGemms]}
    }
    workgroupBarrier();
    if (hasRow) { store_stats(work, softmaxRow, scales, rowMax, rowSum, deltaSum); }`);
}
