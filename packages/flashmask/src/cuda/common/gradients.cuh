// The backward's softmax step, for a thread's two rows: P = exp2(S - lse), and dS = P (dP - delta). A soft cap
// multiplies dS by its derivative, 1 - tanh^2.
//
// An lse that is too large to use is a NaN here. It spreads to every row that depends on it, and those are redone.
#include "common/dq-correction.cuh"
#include "common/epilogue.cuh"
#include "common/score-mods.cuh"

// A hidden score's tanh. It gives a P of zero under any cap, and a finite derivative.
constexpr float HIDDEN_TANH = -1e19f;

// For dQ.
struct QueryRows {
  ThreadRows rows;
  ScoreTerms terms;
  float lse[2], delta[2], dsScale[2];
  DqCorrection correction;
  CappedSum cappedSums[2];

  INLINE QueryRows(const Params &params, const WorkTile &work, u32 first) : rows(params, work, first), terms(params, work, first) {
#pragma unroll
    for (int r = 0; r < 2; r++) {
      const Row row = work.rowAt(params, first + laneId() / 4 + 8 * r);
      const auto stat = [&](u32 word) { return __ldg(statsOf(params, work.batch, row.head, row.token) + 4 * word); };
      lse[r] = stat(STAT_LSE);
      dsScale[r] = dsScaleOfQuery(params, stat(STAT_DOUT_NORM), stat(STAT_DELTA));
      delta[r] = stat(STAT_DELTA) * dsScale[r];
    }
  }

  // Turns S into P, in place; or under a soft cap, into its tanh.
  INLINE void recomputeP(const Params &params, Accumulators<BLOCK_N> &s, const BlockInfo &info) const {
    if (HAS_SOFTCAP) capScores(params, s);
#pragma unroll
    for (int i = 0; i < !HAS_SOFTCAP * BLOCK_N / 2; i++) s[i] = terms.probability(params, info, i, s[i], lse[rowOf(i)]);
    if (info.isMasked) applyMask(s, info.mask, rows.tokens, HAS_SOFTCAP ? HIDDEN_TANH : 0.0f);
  }

  // Turns dP into dS, in place.
  INLINE void toDS(const Params &params, Accumulators<BLOCK_N> &dp, const Accumulators<BLOCK_N> &s, const BlockInfo &info, const KeptBits &kept) {
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; i++) {
      const int r = rowOf(i);
      const float p = HAS_SOFTCAP ? terms.probability(params, info, i, s[i], lse[r]) : s[i];
      dp[i] = p * fmaf(kept.apply(i, dp[i]), params.keepScale * dsScale[r], -delta[r]);
      if (!HAS_SOFTCAP) continue;
      const float slope = fmaf(s[i], -s[i], 1.0f);
      if (IS_BF16) cappedSums[r].add(p, dp[i], slope);
      dp[i] *= slope;
    }
  }

  INLINE void finish(const Params &params, const WorkTile &work, u32 first, Accumulators<HEAD_COLUMNS> &dq) const {
    const ResultRows results(params, work, first);
#pragma unroll
    for (int r = 0; r < 2 * IS_BF16; r++) {
      const Row &row = results.rows[r];
      const float sinkWeight = params.sink ? __ldg(statsOf(params, work.batch, row.head, row.token) + 4 * STAT_SINK_WEIGHT) : 0.0f;
      const float dLse = params.dLse ? __ldg(params.dLse + lseIndex(params, work, row)) : 0.0f;
      const float knownSum = fmaf(sinkWeight, delta[r], dLse);
      const float inverseShare = HAS_SOFTCAP ? fastExp2(__ldg(statsOf(params, work.batch, row.head, row.token) + 4 * STAT_LSE_OVER_MAX)) : 1.0f;
      correction.apply(params, work, r, HAS_SOFTCAP ? cappedSums[r].trueSum(knownSum, inverseShare) : knownSum, dq);
    }
    scaleRows(dq, {params.scale / dsScale[0], params.scale / dsScale[1]});
    results.store(params, params.dq, params.headSize, REDO_DQ, dq);
  }
};

// For dK and dV. The matrices are transposed, so lse and delta belong to columns.
struct KeyRows {
  // An f32 dK has room for results that f16's dS cannot carry, beside far larger queries of the same head.
  static constexpr bool WATCHES_UNDERFLOW = !IS_BF16 && WANTS_F32_DK;
  // One of these is set in a pair of f16 values if either is at least 2^-13.
  static constexpr u32 LARGE_EXPONENTS = 0x78007800u;

  ThreadRows rows;
  ScoreTerms terms;
  float dsScale;
  u32 dsBits[2] = {};

  INLINE KeyRows(const Params &params, const WorkTile &work, u32 first)
      : rows(params, work, first), terms(params, work, first), dsScale(dsScaleOfKeys(params, work)) {}

  // Turns S into P, in place. There are no registers for a tanh beside P, so under a soft cap it stops at the tanh.
  INLINE void recomputeP(const Params &params, Accumulators<BLOCK_N> &s, const BlockInfo &info) const {
    if (HAS_SOFTCAP) capScores(params, s);
#pragma unroll
    for (int i = 0; i < !HAS_SOFTCAP * BLOCK_N / 2; i++) s[i] = terms.probability(params, info, i, s[i], atColumn(info.lse, i));
    if (info.isMasked) applyMask(s, info.mask, rows.tokens, HAS_SOFTCAP ? HIDDEN_TANH : 0.0f);
  }

  // Computes dS, and P after dropout, both rounded to halves.
  INLINE void toOperands(const Params &params, Operand<BLOCK_N> &keptP, Operand<BLOCK_N> &ds, const Accumulators<BLOCK_N> &s,
                         const Accumulators<BLOCK_N> &dp, const BlockInfo &info, const KeptBits &kept) const {
    const auto pAt = [&](int i) { return HAS_SOFTCAP ? terms.probability(params, info, i, s[i], atColumn(info.lse, i)) : s[i]; };
    const auto dsAt = [&](int i, float p) {
#if RESCALES_DS
      const float dpScale = atColumn(info.dpScale, i);
#else
      const float dpScale = params.keepScale * dsScale * P_UNIT;
#endif
      return (HAS_SOFTCAP ? p * fmaf(s[i], -s[i], 1.0f) : p) * fmaf(kept.apply(i, dp[i]), dpScale, -atColumn(info.delta, i));
    };
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; i += 2) {
      const float p[] = {pAt(i), pAt(i + 1)};
      if (WANTS_DK) ds[i / 2] = packHalves(dsAt(i, p[0]), dsAt(i + 1, p[1]));
      keptP[i / 2] = packHalves(kept.apply(i, p[0]), kept.apply(i + 1, p[1]));
    }
  }

  // Makes dS ready for dK's GEMM.
  INLINE void toKeyScale(Operand<BLOCK_N> &ds, const BlockInfo &info) {
#if RESCALES_DS
    struct alignas(16) Factors { u32 pairs[4]; };
    const Factors *own = reinterpret_cast<const Factors *>(info.toKeyScale + quadLane() * (BLOCK_N / 4));
#pragma unroll
    for (int i = 0; i < BLOCK_N / 4; i++) ds[i] = multiplyAddHalves(ds[i], Factors(own[i / 8]).pairs[i / 2 % 4], 0);
#endif
#pragma unroll
    for (int i = 0; i < WATCHES_UNDERFLOW * BLOCK_N / 4; i++) dsBits[i % 2] |= ds[i];
  }

  INLINE void finish(const Params &params, const WorkTile &work, u32 first, Accumulators<HEAD_COLUMNS> &dk,
                     Accumulators<VALUE_COLUMNS> &dv) const {
    const ResultRows results(params, work, first);
    if (WANTS_DV) {
      scaleRows(dv, {params.keepScale * P_UNIT, params.keepScale * P_UNIT});
      results.store(params, params.dv, params.valueSize, REDO_DV, dv);
    }
    if (WANTS_DK) {
      scaleRows(dk, {params.scale / dsScale, params.scale / dsScale});
      results.store(params, params.dk, params.headSize, REDO_DK, dk);
#pragma unroll
      for (int r = 0; r < 2 * WATCHES_UNDERFLOW; r++) {
        if (maxOverQuad(dsBits[r] & LARGE_EXPONENTS) == 0) markRow(params, results.rows[r], REDO_DK);
      }
    }
  }
};
