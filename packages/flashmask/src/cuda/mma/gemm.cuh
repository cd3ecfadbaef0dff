// A warp's GEMMs. It has one or two fragments of 16 resident rows. With two, each B fragment that it loads serves twice.
#include "common/fragment.cuh"
#include "common/tile.cuh"
#include "mma/ptx.cuh"

constexpr int WARPS = 4, FRAGMENTS = BLOCK_M / (WARPS / WARPS_PER_ROW) / 16;

// The first row of one of this warp's fragments.
INLINE u32 firstRowOf(int fragment) { return 16 * (threadIdx.x / 32 / WARPS_PER_ROW * FRAGMENTS + fragment); }

// scores = resident streamed^T
template <int WIDTH>
INLINE void computeScores(Accumulators<BLOCK_N> (&scores)[FRAGMENTS], const Tile<BLOCK_M, WIDTH> &resident,
                          const Tile<BLOCK_N, WIDTH> &streamed) {
  const u32 aStart = chunkAt(resident, firstRowOf(0) + laneId() % 16, laneId() / 16);
  const u32 bStart = chunkAt(streamed, laneId() / 16 * 8 + laneId() % 8, laneId() / 8 % 2);
#pragma unroll
  for (int i = 0; i < FRAGMENTS * BLOCK_N / 2; i++) scores[i / (BLOCK_N / 2)][i % (BLOCK_N / 2)] = 0.0f;
#pragma unroll
  for (int k = 0; k < WIDTH; k += 16) {
    u32 a[FRAGMENTS][4], b[4];
#pragma unroll
    for (int m = 0; m < FRAGMENTS; m++) loadMatrices(a[m], moved<BLOCK_M>(aStart, 16 * m, k / 8));
#pragma unroll
    for (int n = 0; n < BLOCK_N; n += 16) {
      loadMatrices(b, moved<BLOCK_N>(bStart, n, k / 8));
#pragma unroll
      for (int m = 0; m < FRAGMENTS; m++) {
        mma(scores[m] + n / 2, a[m], b);
        mma(scores[m] + n / 2 + 4, a[m], b + 2);
      }
    }
  }
}

// accumulators += left streamed
template <int WIDTH>
INLINE void accumulate(Accumulators<WIDTH / WARPS_PER_ROW> (&accumulators)[FRAGMENTS], const Tile<BLOCK_N, WIDTH> &streamed,
                       const Operand<BLOCK_N> (&left)[FRAGMENTS]) {
  const u32 bStart = chunkAt(streamed, laneId() % 16, firstColumn(WIDTH / WARPS_PER_ROW) / 8 + laneId() / 16);
#pragma unroll
  for (int k = 0; k < BLOCK_N; k += 16) {
#pragma unroll
    for (int n = 0; n < WIDTH / WARPS_PER_ROW; n += 16) {
      u32 b[4];
      loadMatricesTransposed(b, moved<BLOCK_N>(bStart, k, n / 8));
#pragma unroll
      for (int m = 0; m < FRAGMENTS; m++) {
        mma(accumulators[m] + n / 2, left[m] + k / 4, b);
        mma(accumulators[m] + n / 2 + 4, left[m] + k / 4, b + 2);
      }
    }
  }
}
