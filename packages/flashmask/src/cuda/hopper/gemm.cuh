// A warpgroup's GEMMs on its 64 resident rows. Each is asynchronous, and is one group for `finishGemms` to wait for.
#include "common/fragment.cuh"
#include "common/tile.cuh"
#include "hopper/ptx.cuh"

// wgmma's descriptor of a swizzled tile. Its fields count 16 bytes, so adding to it moves its start.
template <int ROWS, int WIDTH> INLINE u64 describe(const Tile<ROWS, WIDTH> &tile, u32 firstRow = 0) {
  constexpr u64 SWIZZLE_128 = 1ull << 62, TO_NEXT_8_ROWS = 1024ull / 16 << 32, TO_NEXT_SLAB = ROWS * 128ull / 16 << 16;
  return SWIZZLE_128 | TO_NEXT_8_ROWS | TO_NEXT_SLAB | (sharedAddress(&tile) + firstRow * 128 & 0x3ffff) / 16;
}

template <class T, int n> INLINE void fenceRegisters(T (&values)[n]) {
#pragma unroll
  for (int i = 0; i < n; i++) fenceRegister(values[i]);
}

// scores = resident streamed^T
template <int WIDTH>
INLINE void startScores(Accumulators<BLOCK_N> &scores, const Tile<BLOCK_M, WIDTH> &resident, u32 warpgroup,
                        const Tile<BLOCK_N, WIDTH> &streamed) {
  const u64 a = describe(resident, 64 * warpgroup), b = describe(streamed);
  wgmmaFence();
  wgmmaShared<BLOCK_N, false>(scores, a, b);
#pragma unroll
  for (int k = 16; k < WIDTH; k += 16) {
    const auto step = [&](int rows) { return (k / 64 * rows * 128 + k % 64 * 2) / 16; };
    wgmmaShared<BLOCK_N, true>(scores, a + step(BLOCK_M), b + step(BLOCK_N));
  }
  wgmmaCommit();
}

// accumulators += left streamed
template <int WIDTH>
INLINE void startOutput(Accumulators<WIDTH> &accumulators, Operand<BLOCK_N> &left, const Tile<BLOCK_N, WIDTH> &streamed) {
  constexpr int N = WIDTH % 128 == 0 ? 128 : 64;
  const u64 b = describe(streamed);
  fenceRegisters(accumulators);
  fenceRegisters(left);
  wgmmaFence();
#pragma unroll
  for (int k = 0; k < BLOCK_N; k += 16) {
#pragma unroll
    for (int n = 0; n < WIDTH; n += N) wgmmaRegisters<N>(accumulators + n / 2, left + k / 4, b + (n / 64 * BLOCK_N + k) * 128 / 16);
  }
  wgmmaCommit();
}

// product = left^T right, of one slab of each
template <int LEFT_WIDTH, int RIGHT_WIDTH>
INLINE void startTransposed(Accumulators<64> &product, const Tile<BLOCK_M, LEFT_WIDTH> &left, int leftSlab,
                            const Tile<BLOCK_M, RIGHT_WIDTH> &right, int rightSlab) {
  const u64 a = describe(left, leftSlab * BLOCK_M), b = describe(right, rightSlab * BLOCK_M);
  wgmmaFence();
  wgmmaTransposed<false>(product, a, b);
#pragma unroll
  for (int k = 16; k < BLOCK_M; k += 16) wgmmaTransposed<true>(product, a + k * 128 / 16, b + k * 128 / 16);
  wgmmaCommit();
}

// Waits for all but the last PENDING GEMMs. `registers` are the operands and accumulators of those that this ends.
template <int PENDING, class... Registers> INLINE void finishGemms(Registers &...registers) {
  wgmmaWait<PENDING>();
  (fenceRegisters(registers), ...);
}
