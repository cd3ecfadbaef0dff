// Takes the keys' common offset out of dQ's rounding error.
//
// A row of dS has a known sum: zero, without a sink or a gradient of lse. So an offset that all keys share cancels in
// dS K. Rounding to bf16 leaves that sum a residual, and dQ an error of the residual times the offset, which is large in
// real models. This measures the residual, estimates the offset from the row's two weightiest keys, and subtracts their
// product. Both are visible keys, since a hidden one has a dS of zero.
#include "common/block-info.cuh"

// Under a soft cap, the sum is known only before the cap's derivative multiplies dS. What that sum misses by is delta's
// error, which the sum after the derivative has too, weighted by P times the derivative.
struct CappedSum {
  float before = 0.0f, after = 0.0f, weight = 0.0f;

  INLINE void add(float p, float dLogit, float slope) {
    before += dLogit;
    after = fmaf(dLogit, slope, after);
    weight = fmaf(p, slope, weight);
  }

  // Where the keys are one part of a row's, the miss and `weight` are both in proportion to that part's share of the row.
  INLINE float trueSum(float knownSum, float inverseShare) const {
    return sumOverQuad(after) - (sumOverQuad(before) - knownSum) * (sumOverQuad(weight) * inverseShare);
  }
};

struct DqCorrection {
  // A residual above this share of the row's norm is no rounding error: the caller's lse may cover keys that we lack.
  static constexpr float LARGEST_RESIDUAL = 0x1p-7f;

  // `largest` has room for this many keys.
  static constexpr u32 MOST_KEYS = 1 << 26;

  // Over this thread's columns.
  float sums[2] = {}, squares[2] = {};
  // The exponent of the largest |dS|, above 24 bits that say which of those columns it has.
  u32 largest[2] = {};

  // Takes dS for KEYS keys from `start` on, as the GEMM sees it. `load` gives the A operand of 16 of them.
  template <int KEYS, class Load> INLINE void add(u32 start, Load load) {
    u32 most[2] = {}, blockSquares[2] = {};
#pragma unroll
    for (int key = 0; key < KEYS; key += 16) {
      u32 pairs[4];
      load(key, pairs);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        const u32 own = key / 4 + i / 2 * 2;
        sums[i % 2] += lowBf16(pairs[i]) + highBf16(pairs[i]);
        blockSquares[i % 2] = multiplyAddHalves(pairs[i], pairs[i], blockSquares[i % 2]);
        // The column's number takes the place of the mantissa.
        most[i % 2] = maxOfHalves(most[i % 2], (pairs[i] & 0x7f807f80u) | (own + 1) << 16 | own);
      }
    }
#pragma unroll
    for (int r = 0; r < 2; r++) {
      const u32 best = max(most[r] >> 16, most[r] & 0xffff);
      largest[r] = max(largest[r], best >> 7 << 24 | (start / 4 + best % 128));
      squares[r] += lowBf16(blockSquares[r]) + highBf16(blockSquares[r]);
    }
  }

  INLINE void add(u32 start, const Operand<BLOCK_N> &ds) {
    add<BLOCK_N>(start, [&](int key, u32(&pairs)[4]) {
#pragma unroll
      for (int i = 0; i < 4; i++) pairs[i] = ds[key / 4 + i];
    });
  }

  // Corrects one of the thread's rows of dQ. `trueSum` is what its dS would add up to without rounding.
  INLINE void apply(const Params &params, const WorkTile &work, int r, float trueSum, Accumulators<HEAD_COLUMNS> &dq) const {
    const float residual = sumOverQuad(sums[r]) - trueSum, norm = sqrtf(sumOverQuad(squares[r]));
    // Each lane has a candidate, and the two best of the quad are taken. The lane's number breaks ties.
    const u32 rank = 4 * (largest[r] >> 24) + quadLane(), key = columnAt(largest[r] & 0xffffff, quadLane());
    const u32 best = maxOverQuad(rank), next = maxOverQuad(rank == best ? 0 : rank);
    const u32 *first = keyRow(params, work, __shfl_sync(WHOLE_WARP, key, best % 4, 4));
    const u32 *second = keyRow(params, work, __shfl_sync(WHOLE_WARP, key, (next < 4 ? best : next) % 4, 4));
    const bool applies = fabsf(residual) < LARGEST_RESIDUAL * norm && norm < 0x1p63f && params.keyLength <= MOST_KEYS;
    const float factor = applies ? -residual : 0.0f;
#pragma unroll
    for (int chunk = 0; chunk < HEAD_COLUMNS / 8; chunk++) {
      const bool exists = applies && firstColumn(HEAD_COLUMNS) + 8 * chunk < params.headSize;
      const u32 a = exists ? __ldg(first + 4 * chunk) : 0, b = exists ? __ldg(second + 4 * chunk) : 0;
      dq[4 * chunk + 2 * r] += factor * minmod(lowBf16(a), lowBf16(b));
      dq[4 * chunk + 2 * r + 1] += factor * minmod(highBf16(a), highBf16(b));
    }
  }

private:
  // This lane's first pair of columns in a key.
  static INLINE const u32 *keyRow(const Params &params, const WorkTile &work, u32 key) {
    const u64 row = (work.batch * params.keyLength + key) * params.keyHeads + work.keyHead;
    return static_cast<const u32 *>(params.k) + row * (params.headSize / 2) + firstColumn(HEAD_COLUMNS) / 2 + quadLane();
  }

  // The part that two values have in common: the one nearer zero, or zero if their signs differ.
  static INLINE float minmod(float a, float b) { return fmaxf(fminf(a, b), fminf(fmaxf(a, b), 0.0f)); }
};
