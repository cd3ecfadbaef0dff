// dK and dV with mma.sync. Every matrix is transposed, so that a row is a key, and P and dS are A operands in registers.
// Where the accumulators of both do not fit, each has a launch of its own.
#include "common/gradients.cuh"
#include "mma/pipeline.cuh"

INLINE void computeTile(Shared &shared, const Params &params, const WorkTile &work) {
  PerFragment<KeyRows> rows(params, work);
  Accumulators<HEAD_COLUMNS> dk[FRAGMENTS] = {};
  Accumulators<VALUE_COLUMNS> dv[FRAGMENTS] = {};
  Operand<BLOCK_N> p[FRAGMENTS], ds[FRAGMENTS];

  const auto weigh = [&](const auto &q, const auto &dOut, const BlockInfo &info) {
    Accumulators<BLOCK_N> s[FRAGMENTS], dp[FRAGMENTS];
    KeptBits kept[FRAGMENTS];
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) kept[m] = rows.of[m].rows.keptIn(params, info);
    computeScores(s, shared.firstResident, q);  // S^T = K Q^T
#if WANTS_DK
    computeScores(dp, shared.secondResident, dOut);  // dP^T = V dO^T
#endif
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) {
      rows.of[m].recomputeP(params, s[m], info);
      rows.of[m].toOperands(params, p[m], ds[m], s[m], dp[m], info, kept[m]);
      rows.of[m].toKeyScale(ds[m], info);
    }
  };
  forEachBlock(shared, params, work, weigh, [&](const auto &q, const auto &dOut) {
    if (WANTS_DV) accumulate(dv, dOut, p);  // dV += P^T dO
    if (WANTS_DK) accumulate(dk, q, ds);    // dK += dS^T Q
  });

#pragma unroll
  for (int m = 0; m < FRAGMENTS; m++) rows.of[m].finish(params, work, firstRowOf(m), dk[m], dv[m]);
}
