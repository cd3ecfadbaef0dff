// FlashAttention's backward in f32, without tensor cores. One mainloop serves both kernels. For dQ, the resident rows are
// Q and dO, and K and V stream past. For dK and dV it is the other way round, and every matrix is transposed.
import { wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import { holdsQueries } from '../common/passes.js';
import type { AttentionSource } from '../common/shader.js';
import { eachVec4, loadExponents, recomputeP, storeDS, storeP } from '../common/softmax.js';
import { portableKernel } from './kernel.js';
import type { PortableConfig } from './tiling.js';

export function backwardSource(config: PortableConfig): AttentionSource {
  const kernel = portableKernel(config);
  const { scores, loads } = kernel;
  const mainloop = wgsl`
    ${loads.start}
    for (var iteration = 0u; exists(block); iteration++) {
      let isMasked = needsMask(block);
      ${kernel.loadStats}
      // S = Q K^T, and dP = dO V^T
      ${kernel.scoreGemms}
      workgroupBarrier();
      if (hasRow) {
        // P = exp2(S - lse), and dS = P (dP - delta)
        ${loadExponents(scores)}
        ${applyMask(scores, 'HIDDEN_EXPONENT')}
        ${eachVec4(scores, (i) => [recomputeP(scores, i), storeDS(scores, i), storeP(scores, i)])}
      }
      ${loads.beforeOutputGemms}
      // dQ += dS K; or dK += dS^T Q, and dV += P^T dO
      ${kernel.outputGemms()}
      ${loads.afterOutputGemms}
    }
    workgroupBarrier();`;
  const forEachQueryHead = wgsl`
    loop {
      ${mainloop}
      first.start = params.queryLength;
      nextHead(&list, &first);
      if (!exists(first)) { break; }
      rowInfo = rowInfoOf(list, softmaxRow);
    }`;
  return kernel.source(wgsl`
    ${kernel.prologue}
    ${holdsQueries(config) ? mainloop : forEachQueryHead}
    ${kernel.storeAccumulators()}`);
}
