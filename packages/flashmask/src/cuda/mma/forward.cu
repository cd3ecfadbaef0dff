// The forward with mma.sync, as in FlashAttention-2. It also decodes, with packed GQA and split-KV.
#include "common/softmax.cuh"
#include "mma/pipeline.cuh"

INLINE void computeTile(Shared &shared, const Params &params, const WorkTile &work) {
  PerFragment<OnlineSoftmax> softmax(params, work);
  Accumulators<VALUE_COLUMNS> o[FRAGMENTS] = {};
  Operand<BLOCK_N> p[FRAGMENTS];

  const auto weigh = [&](const auto &k, const auto &, const BlockInfo &info) {
    Accumulators<BLOCK_N> s[FRAGMENTS];
    computeScores(s, shared.firstResident, k);  // S = Q K^T
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) {
      OnlineSoftmax &own = softmax.of[m];
      own.mask(params, s[m], info);
      own.exponentiate(params, s[m]);
      own.rescaleOutput(o[m]);
      own.toOperand(p[m], s[m], own.rows.keptIn(params, info));
    }
  };
  forEachBlock(shared, params, work, weigh, [&](const auto &, const auto &v) {
    accumulate(o, v, p);  // O += P V
  });

#pragma unroll
  for (int m = 0; m < FRAGMENTS; m++) softmax.of[m].finish(params, work, firstRowOf(m), o[m]);
}
