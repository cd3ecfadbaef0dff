// A matrix of halves in shared memory, as slabs of 64 columns. A slab's rows are 128 bytes, and the 16-byte chunks of row
// r are permuted by an XOR with r % 8. That is TMA's and wgmma's 128-byte swizzle, and it suits ldmatrix too.
template <int ROWS, int WIDTH> struct Tile {
  static constexpr int SLABS = WIDTH / 64, SLAB_BYTES = ROWS * 128;
  unsigned char slabs[SLABS][SLAB_BYTES];
};

// The operands that every pass has in shared memory. The first of each pair gives S, and the second dP or O.
//
//   pass      resident   streamed
//   forward   Q          K, V
//   dq        Q, dO      K, V
//   dkv       K, V       Q, dO
struct Tiles {
  Tile<BLOCK_N, HEAD_SIZE> first[STAGES];
  Tile<BLOCK_N, VALUE_SIZE> second[STAGES];
  Tile<BLOCK_M, HEAD_SIZE> firstResident;
  // A pass without dP has none, and this then takes the least room that keeps what follows aligned.
  Tile<HAS_DP ? BLOCK_M : 1, HAS_DP ? VALUE_SIZE : 64> secondResident;
};
