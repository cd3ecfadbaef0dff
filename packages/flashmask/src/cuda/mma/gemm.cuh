// A warp's GEMMs. It has one or two fragments of 16 resident rows. With two, each B fragment that it loads serves twice.
#include "common/fragment.cuh"
#include "common/tile.cuh"
#include "mma/ptx.cuh"

constexpr int WARPS = 4, FRAGMENTS = BLOCK_M / WARPS / 16;

// The first row of one of this warp's fragments.
INLINE u32 firstRowOf(int fragment) { return 16 * (threadIdx.x / 32 * FRAGMENTS + fragment); }

// The address of a 16-byte chunk of a row.
template <int ROWS, int WIDTH> INLINE u32 chunkAt(const Tile<ROWS, WIDTH> &tile, u32 row, u32 chunk) {
  return sharedAddress(&tile) + chunk / 8 * tile.SLAB_BYTES + row * 128 + (chunk ^ row) % 8 * 16;
}

// The address of the chunk that is `rows` rows and `chunks` chunks further. `rows` is a multiple of 8, and `chunks` is
// even and is added to chunk 0 or 1. So an unrolled loop needs only four addresses in registers.
template <int ROWS> INLINE u32 moved(u32 address, int rows, int chunks) {
  return (address ^ chunks % 8 * 16) + (chunks / 8 * ROWS + rows) * 128;
}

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
INLINE void accumulate(Accumulators<WIDTH> (&accumulators)[FRAGMENTS], const Tile<BLOCK_N, WIDTH> &streamed,
                       const Operand<BLOCK_N> (&left)[FRAGMENTS]) {
  const u32 bStart = chunkAt(streamed, laneId() % 16, laneId() / 16);
#pragma unroll
  for (int k = 0; k < BLOCK_N; k += 16) {
#pragma unroll
    for (int n = 0; n < WIDTH; n += 16) {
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
