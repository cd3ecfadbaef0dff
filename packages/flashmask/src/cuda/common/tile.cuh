// A matrix of halves in shared memory, as slabs of 64 columns. A slab's rows are 128 bytes, and the 16-byte chunks of row
// r are permuted by an XOR with r % 8. That is TMA's and wgmma's 128-byte swizzle, and it suits ldmatrix too.
#include "common/ptx.cuh"

template <int ROWS, int WIDTH> struct Tile {
  static constexpr int SLABS = WIDTH / 64, SLAB_BYTES = ROWS * 128;
  unsigned char slabs[SLABS][SLAB_BYTES];
};

// The address of a 16-byte chunk of a row.
template <int ROWS, int WIDTH> INLINE u32 chunkAt(const Tile<ROWS, WIDTH> &tile, u32 row, u32 chunk) {
  return sharedAddress(&tile) + chunk / 8 * tile.SLAB_BYTES + row * 128 + (chunk ^ row) % 8 * 16;
}

// The address of the chunk that is `rows` rows and `chunks` chunks further. `rows` is a multiple of 8, and `chunks` is
// even and is added to chunk 0 or 1. So an unrolled loop needs only four addresses in registers.
template <int ROWS> INLINE u32 moved(u32 address, int rows, int chunks) {
  return (address ^ chunks % 8 * 16) + (chunks / 8 * ROWS + rows) * 128;
}

// The operands that every pass has in shared memory. The first of each pair gives S, and the second dP or O.
//
//   pass      resident   streamed
//   forward   Q          K, V
//   dq        Q, dO      K, V
//   dkv       K, V       Q, dO
struct Tiles {
  Tile<BLOCK_N, HEAD_SIZE> first[STAGES];
  Tile<BLOCK_N, VALUE_SIZE> second[SECOND_STAGES];
  Tile<BLOCK_M, HEAD_SIZE> firstResident;
  // A pass without dP has none, and this then takes the least room that keeps what follows aligned.
  Tile<HAS_DP ? BLOCK_M : 1, HAS_DP ? VALUE_SIZE : 64> secondResident;
};
