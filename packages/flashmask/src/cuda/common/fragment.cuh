// A thread's part of a matrix of 16 rows. mma.sync and wgmma lay their accumulators out alike: a thread has two rows,
// `lane / 4` and 8 further, and in each of them two neighbouring columns of every eight. So the four lanes of a quad
// share a row. Accumulators that are packed to halves in order are the A operand of the next GEMM.
#include "common/ptx.cuh"

template <int COLUMNS> using Accumulators = float[COLUMNS / 2];
template <int COLUMNS> using Operand = u32[COLUMNS / 4];

INLINE u32 laneId() { return threadIdx.x % 32; }
INLINE u32 quadLane() { return threadIdx.x % 4; }

// The accumulators of a wide head are too many for one warp. Its warps then have the same rows, and a share of the columns.
constexpr int HEAD_COLUMNS = HEAD_SIZE / WARPS_PER_ROW, VALUE_COLUMNS = VALUE_SIZE / WARPS_PER_ROW;
INLINE u32 firstColumn(int share) { return threadIdx.x / 32 % WARPS_PER_ROW * share; }

// Which of the thread's two rows accumulator `i` is in, and which of its columns in that row.
INLINE constexpr int rowOf(int i) { return i / 2 % 2; }
INLINE constexpr int ownColumnOf(int i) { return i / 4 * 2 + i % 2; }

// The matrix's column that is number `own` among those of a lane of the quad.
INLINE u32 columnAt(u32 own, u32 lane) { return own / 2 * 8 + lane * 2 + own % 2; }

// The entry of a per-column array for accumulator `i`. Neighbouring columns are loaded together.
template <class T> INLINE T atColumn(const T *values, int i) {
  struct alignas(8) Pair { T at[2]; };
  const Pair pair = reinterpret_cast<const Pair *>(values)[i / 4 * 4 + quadLane()];
  return pair.at[i % 2];
}

INLINE float lowBf16(u32 packed) { return __uint_as_float(packed << 16); }
INLINE float highBf16(u32 packed) { return __uint_as_float(packed & 0xffff0000u); }

template <int n> INLINE void pack(u32 (&operand)[n], const float (&values)[2 * n]) {
#pragma unroll
  for (int i = 0; i < n; i++) operand[i] = packHalves(values[2 * i], values[2 * i + 1]);
}

// What packing `values` to bf16 as `rounded` left out.
template <int n> INLINE void packResidual(u32 (&residual)[n], const float (&values)[2 * n], const u32 (&rounded)[n]) {
#pragma unroll
  for (int i = 0; i < n; i++) {
    residual[i] = packHalves(values[2 * i] - lowBf16(rounded[i]), values[2 * i + 1] - highBf16(rounded[i]));
  }
}

template <int n> INLINE void scaleRows(float (&values)[n], const float (&factors)[2]) {
#pragma unroll
  for (int i = 0; i < n; i++) values[i] *= factors[rowOf(i)];
}

INLINE float maxOverQuad(float value) {
  value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, 1));
  return fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, 2));
}

INLINE u32 maxOverQuad(u32 value) {
  value = max(value, __shfl_xor_sync(WHOLE_WARP, value, 1));
  return max(value, __shfl_xor_sync(WHOLE_WARP, value, 2));
}

INLINE float sumOverQuad(float value) {
  value += __shfl_xor_sync(WHOLE_WARP, value, 1);
  return value + __shfl_xor_sync(WHOLE_WARP, value, 2);
}
