// dQ with mma.sync. Each row has one warp, which adds its blocks in order, so dQ needs no atomics and repeats to the bit.
#include "common/gradients.cuh"
#include "mma/pipeline.cuh"

INLINE void computeTile(Shared &shared, const Params &params, const WorkTile &work) {
  PerFragment<QueryRows> rows(params, work);
  Accumulators<HEAD_COLUMNS> dq[FRAGMENTS] = {};
  Operand<BLOCK_N> ds[FRAGMENTS];

  const auto weigh = [&](const auto &k, const auto &v, const BlockInfo &info) {
    Accumulators<BLOCK_N> s[FRAGMENTS], dp[FRAGMENTS];
    KeptBits kept[FRAGMENTS];
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) kept[m] = rows.of[m].rows.keptIn(params, info);
    computeScores(s, shared.firstResident, k);    // S = Q K^T
    computeScores(dp, shared.secondResident, v);  // dP = dO V^T
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) {
      rows.of[m].recomputeP(params, s[m], info);
      rows.of[m].toDS(params, dp[m], s[m], info, kept[m]);
      pack(ds[m], dp[m]);
      if (IS_BF16) rows.of[m].correction.add(info.start, ds[m]);
    }
  };
  forEachBlock(shared, params, work, weigh, [&](const auto &k, const auto &) {
    accumulate(dq, k, ds);  // dQ += dS K
  });

#pragma unroll
  for (int m = 0; m < FRAGMENTS; m++) rows.of[m].finish(params, work, firstRowOf(m), dq[m]);
}
