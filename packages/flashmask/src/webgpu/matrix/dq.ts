// dQ on tensor cores. Q, dO and the accumulators of dQ stay in fragments, and K and V stream past. Each row has one
// workgroup, so dQ needs no atomics. `kernel.ts` explains the shape of the loops.
import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import type { AttentionSource } from '../common/shader.js';
import { eachVec4, loadExponents, recomputeP, storeDS } from '../common/softmax.js';
import { outputGemms, scoreGemms } from './gemm.js';
import { matrixSource, prologue } from './kernel.js';
import { inSoftmaxLanes, laneScores } from './lanes.js';
import { loaderOf } from './loads.js';
import { loadMaskRecords, maskTest } from './mask.js';
import type { MatrixConfig } from './smem.js';
import { storeAccumulators } from './transfer.js';

export function dqSource(config: MatrixConfig): AttentionSource {
  const keysAndValues = loaderOf(config, ['k', 'v', 'stats']);
  const scores = laneScores(config);

  const softmaxStep = inSoftmaxLanes(config, [
    '// P = exp2(S - lse), and dS = P (dP - delta)',
    loadExponents(scores),
    applyMask(scores, 'HIDDEN_EXPONENT', maskTest(config)),
    eachVec4(scores, (i) => [recomputeP(scores, i), storeDS(scores, i)]),
  ]);

  const serial = wgsl`
    ${loadMaskRecords(config)}
    // S = Q K^T, and dP = dO V^T
    ${scoreGemms(config)}
    ${keysAndValues.load('nextStart')}
    workgroupBarrier();
    ${softmaxStep}
    workgroupBarrier();
    // dQ += dS K
    ${outputGemms(config, 'current', ['workgroupBarrier();', keysAndValues.store('next', 'nextStart')])}`;

  const pipelined = wgsl`
    ${keysAndValues.load('nextStart')}
    // S = Q K^T, and dP = dO V^T
    ${scoreGemms(config)}
    ${loadMaskRecords(config)}
    // dQ += dS K, for the previous block
    ${outputGemms(config, 'previous')}
    workgroupBarrier();
    ${softmaxStep}
    ${keysAndValues.store('next', 'nextStart')}`;

  const iteration = wgsl`
    let blockEnd = block.start + ${config.blockN}u;
    let nextStart = select(nextRun.start, blockEnd, blockEnd < block.runEnd);
    ${config.schedule === 'serial' ? serial : pipelined}
    iteration++;
    block.start = blockEnd;
    workgroupBarrier();
    if (blockEnd >= block.runEnd) { break; }`;

  const kernel = wgsl`
    ${prologue(config, keysAndValues)}
    // The mainloop: over the runs of the block list, and within that over a run's blocks.
    loop {
      var nextRun = block;
      seekRun(list, &nextRun, 0u);
      loop {
        ${unroll(config.copies, () => ['{', iteration, '}'])}
      }
      if (block.start >= block.runEnd) { block = nextRun; }
      if (!exists(block)) { break; }
    }
    ${config.schedule === 'pipelined' && ['// dQ += dS K, for the last block', outputGemms(config, 'previous')]}
    ${storeAccumulators(config)}`;

  return matrixSource(config, kernel);
}
