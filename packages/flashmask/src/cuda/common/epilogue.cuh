// From accumulators to global memory.
#include "common/fragment.cuh"
#include "common/scheduler.cuh"

// Hands a row to the exact kernel that follows this one. See `webgpu/redo.ts`.
INLINE void markRow(const Params &params, const Row &row, u32 bit) {
  if (!row.exists) return;
  atomicOr(params.redo + 1 + row.index, bit);
  atomicOr(params.redo, bit);
}

INLINE u32 lseIndex(const Params &params, const WorkTile &work, const Row &row) {
  return (work.batch * params.queryHeads + row.head) * params.queryLength + row.token;
}

// A thread's two rows of a result. Under a split, each row's parts lie side by side.
struct ResultRows {
  Row rows[2];
  u32 split;

  // `first` is the first of the warp's 16 rows.
  INLINE ResultRows(const Params &params, const WorkTile &work, u32 first)
      : rows{work.rowAt(params, first + laneId() / 4), work.rowAt(params, first + laneId() / 4 + 8)}, split(work.split) {}

  INLINE u64 offsetOf(const Params &params, int r, u32 width) const {
    return (u64)(rows[r].index * params.splits + split) * width;
  }

  // The lanes of a quad first trade registers, so that each can store 16 bytes.
  template <int n> INLINE void storeHalves(const Params &params, void *result, u32 width, const u32 (&packed)[n]) const {
#pragma unroll
    for (int r = 0; r < 2; r++) {
      uint4 *chunks = static_cast<uint4 *>(result) + offsetOf(params, r, width) / 8 + firstColumn(4 * n) / 8 + quadLane();
#pragma unroll
      for (int chunk = 0; chunk < n / 2; chunk += 4) {
        u32 words[4] = {packed[2 * chunk + r], packed[2 * chunk + 2 + r], packed[2 * chunk + 4 + r], packed[2 * chunk + 6 + r]};
        trade(words[0], words[1], 1);
        trade(words[2], words[3], 1);
        trade(words[0], words[2], 2);
        trade(words[1], words[3], 2);
        const bool exists = rows[r].exists && firstColumn(4 * n) + 8 * (chunk + quadLane()) < width;
        if (exists) chunks[chunk] = make_uint4(words[0], words[1], words[2], words[3]);
      }
    }
  }

  // Stores `values`, and marks each row that is not finite. An MMA multiplies a hidden NaN or infinity by its P of zero,
  // so such a row may be spoiled by what it cannot see.
  template <int n>
  INLINE void store(const Params &params, void *result, u32 width, u32 redoBit, const float (&values)[n]) const {
    if (params.f32Results & redoBit) {
#pragma unroll
      for (int i = 0; i < n; i += 2) {
        const u32 column = firstColumn(2 * n) + columnAt(ownColumnOf(i), quadLane());
        float *to = static_cast<float *>(result) + offsetOf(params, rowOf(i), width) + column;
        if (rows[rowOf(i)].exists && column < width) *reinterpret_cast<float2 *>(to) = make_float2(values[i], values[i + 1]);
      }
    } else {
      u32 packed[n / 2];
      pack(packed, values);
      storeHalves(params, result, width, packed);
      if constexpr (HAS_OUT_LOW) {
        u32 residual[n / 2];
        packResidual(residual, values, packed);
        storeHalves(params, params.outLow, width, residual);
      }
    }
    float zeros[2] = {};
#pragma unroll
    for (int i = 0; i < n; i++) zeros[rowOf(i)] = fmaf(values[i], 0.0f, zeros[rowOf(i)]);
#pragma unroll
    for (int r = 0; r < 2; r++) {
      if (zeros[r] != 0.0f) markRow(params, rows[r], redoBit);
    }
  }

private:
  // One step of a 4 x 4 transpose: of two lanes `distance` apart, the lower gives `high` and the upper gives `low`.
  static INLINE void trade(u32 &low, u32 &high, u32 distance) {
    const bool isUpper = threadIdx.x & distance;
    const u32 received = __shfl_xor_sync(WHOLE_WARP, isUpper ? low : high, distance);
    low = isUpper ? received : low;
    high = isUpper ? high : received;
  }
};
