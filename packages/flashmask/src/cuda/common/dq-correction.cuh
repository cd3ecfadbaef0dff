// Takes the keys' common offset out of dQ's rounding error.
//
// A row of dS has a known sum: zero, without a sink or a gradient of lse. So an offset that all keys share cancels in
// dS K. Rounding to bf16 leaves that sum a residual, and dQ an error of the residual times the offset, which is large in
// real models. This measures the residual, estimates the offset from the row's two weightiest keys, and subtracts their
// product. Both are visible keys, since a hidden one has a dS of zero.
#include "common/block-info.cuh"

struct DqCorrection {
  // A residual above this share of the row's norm is no rounding error: the caller's lse may cover keys that we lack.
  static constexpr float LARGEST_RESIDUAL = 0x1p-7f;

  // Over this thread's columns.
  float sums[2] = {}, squares[2] = {};
  // The bits of the largest |dS|, whose unused last ones say which of those columns it has in the block at `starts`.
  u32 largest[2] = {}, starts[2] = {};

  // Takes a block of dS, as the GEMM sees it.
  INLINE void add(const Operand<BLOCK_N> &ds, u32 start) {
    u32 most[2] = {};
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; i++) {
      const float value = i % 2 ? highBf16(ds[i / 2]) : lowBf16(ds[i / 2]);
      sums[rowOf(i)] += value;
      squares[rowOf(i)] = fmaf(value, value, squares[rowOf(i)]);
      most[rowOf(i)] = max(most[rowOf(i)], (__float_as_uint(value) & 0x7fff0000u) | ownColumnOf(i));
    }
#pragma unroll
    for (int r = 0; r < 2; r++) {
      starts[r] = most[r] > largest[r] ? start : starts[r];
      largest[r] = max(largest[r], most[r]);
    }
  }

  // Corrects one of the thread's rows of dQ. `trueSum` is what its dS would add up to without rounding.
  INLINE void apply(const Params &params, const WorkTile &work, int r, float trueSum, Accumulators<HEAD_SIZE> &dq) const {
    const float residual = sumOverQuad(sums[r]) - trueSum, norm = sqrtf(sumOverQuad(squares[r]));
    // Each lane has a candidate, and the two best of the quad are taken. The lane's number breaks ties.
    const u32 rank = 4 * (largest[r] >> 16) + quadLane(), key = starts[r] + columnAt(largest[r] % 32, quadLane());
    const u32 best = maxOverQuad(rank), next = maxOverQuad(rank == best ? 0 : rank);
    const u32 *first = keyRow(params, work, __shfl_sync(WHOLE_WARP, key, best % 4, 4));
    const u32 *second = keyRow(params, work, __shfl_sync(WHOLE_WARP, key, (next < 4 ? best : next) % 4, 4));
    const bool applies = fabsf(residual) < LARGEST_RESIDUAL * norm && norm < 0x1p63f;
    const float factor = applies ? -residual : 0.0f;
#pragma unroll
    for (int chunk = 0; chunk < HEAD_SIZE / 8; chunk++) {
      const bool exists = applies && 8 * chunk < params.headSize;
      const u32 a = exists ? __ldg(first + 4 * chunk) : 0, b = exists ? __ldg(second + 4 * chunk) : 0;
      dq[4 * chunk + 2 * r] += factor * minmod(lowBf16(a), lowBf16(b));
      dq[4 * chunk + 2 * r + 1] += factor * minmod(highBf16(a), highBf16(b));
    }
  }

private:
  // This lane's first pair of columns in a key.
  static INLINE const u32 *keyRow(const Params &params, const WorkTile &work, u32 key) {
    const u64 row = (work.batch * params.keyLength + key) * params.keyHeads + work.keyHead;
    return static_cast<const u32 *>(params.k) + row * (params.headSize / 2) + quadLane();
  }

  // The part that two values have in common: the one nearer zero, or zero if their signs differ.
  static INLINE float minmod(float a, float b) { return fmaxf(fminf(a, b), fminf(fmaxf(a, b), 0.0f)); }
};
