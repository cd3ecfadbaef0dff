// dK and dV on tensor cores. K, V and the accumulators stay in fragments, and Q and dO stream past, for one query head
// after another. All the matrices are transposed, so that a row is a key. The passes `dk` and `dv` are this kernel
// without the GEMMs that they do not need. `kernel.ts` explains the shape of the loops.
import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import type { AttentionSource } from '../common/shader.js';
import { eachVec4, loadExponents, recomputeP, storeDS, storeP } from '../common/softmax.js';
import { outputGemms, scoreGemms } from './gemm.js';
import { matrixSource, prologue } from './kernel.js';
import { inSoftmaxLanes, laneScores } from './lanes.js';
import { loaderOf } from './loads.js';
import { maskTest } from './mask.js';
import type { MatrixConfig } from './smem.js';
import { storeAccumulators } from './transfer.js';

export function dkvSource(config: MatrixConfig): AttentionSource {
  // Without dP, a pipelined kernel needs dO an iteration later than Q, as the forward needs V.
  const isLate = config.pass === 'dv' && config.schedule === 'pipelined';
  const queries = loaderOf(config, isLate ? ['q', 'stats'] : ['q', 'dOut', 'stats']);
  const late = loaderOf(config, isLate ? ['dOut'] : []);
  const scores = laneScores(config);

  const softmaxStep = inSoftmaxLanes(config, [
    '// P = exp2(S - lse), and dS = P (dP - delta)',
    loadExponents(scores),
    applyMask(scores, 'HIDDEN_EXPONENT', maskTest(config)),
    eachVec4(scores, (i) => [recomputeP(scores, i), storeDS(scores, i), storeP(scores, i)]),
  ]);

  const serial = wgsl`
    // S^T = K Q^T, and dP^T = V dO^T
    ${scoreGemms(config)}
    ${queries.load('nextStart')}
    workgroupBarrier();
    ${softmaxStep}
    workgroupBarrier();
    // dK += dS^T Q, and dV += P^T dO
    ${outputGemms(config, 'current', ['workgroupBarrier();', queries.store('next', 'nextStart')])}`;

  const pipelined = wgsl`
    ${queries.load('nextStart')}
    // S^T = K Q^T, and dP^T = V dO^T
    ${scoreGemms(config)}
    ${late.load('block.start')}
    // dK += dS^T Q, and dV += P^T dO, for the previous block
    ${outputGemms(config, 'previous')}
    workgroupBarrier();
    ${softmaxStep}
    ${queries.store('next', 'nextStart')}
    ${late.store('current', 'block.start')}`;

  const iteration = wgsl`
    let blockEnd = block.start + ${config.blockN}u;
    let nextStart = select(nextRun.start, blockEnd, blockEnd < block.runEnd);
    ${config.schedule === 'serial' ? serial : pipelined}
    iteration++;
    block.start = blockEnd;
    workgroupBarrier();
    if (blockEnd >= block.runEnd) { break; }`;

  const kernel = wgsl`
    ${prologue(config, queries, late)}
    // The mainloop: over the runs of every query head's block list, and within that over a run's blocks.
    loop {
      var nextRun = block;
      seekRun(list, &nextRun, 0u);
      loop {
        ${unroll(config.copies, () => ['{', iteration, '}'])}
      }
      if (block.start >= block.runEnd) { block = nextRun; }
      if (!exists(block)) {
        nextHead(&list, &block);
        if (exists(block)) {
          rowInfo = rowInfoOf(list, softmaxRow);
          ${[queries.seekHead, late.seekHead, queries.load('block.start'), queries.store('current', 'block.start')]}
          workgroupBarrier();
        }
      }
      if (!exists(block)) { break; }
    }
    ${config.schedule === 'pipelined' && ['// dK and dV, for the last block', outputGemms(config, 'previous')]}
    ${storeAccumulators(config)}`;

  return matrixSource(config, kernel);
}
