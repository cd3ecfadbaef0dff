// Masking within a block. The threads that load a block turn its keys' records into bits: for each resident token, a
// word for each lane of a quad, with a bit for each of that lane's columns. A masked score then costs one select.
#include "common/fragment.cuh"

template <int BITS> struct WordOf { using Type = u32; };
template <> struct WordOf<16> { using Type = unsigned short; };
template <> struct WordOf<8> { using Type = unsigned char; };
template <> struct WordOf<4> { using Type = unsigned char; };

// A set bit hides.
using MaskBits = WordOf<BLOCK_N / 4>::Type[BLOCK_M][4];

// A record that hides its key from every query.
INLINE uint4 hiddenKey() { return make_uint4(0, 0x7fffffffu, 0, 0); }

// Bits `first` to 31, for any `first`.
INLINE u32 bitsFrom(int first) { return __funnelshift_lc(0, 0xffffffffu, max(first, 0)); }

// A record's two intervals as bits. `bitAt` gives the number of bits that stand for queries before a given one.
template <class BitAt> INLINE u32 hiddenBits(uint4 record, BitAt bitAt) {
  return (bitsFrom(bitAt(record.x)) & ~bitsFrom(bitAt(record.y))) | (bitsFrom(bitAt(record.z)) & ~bitsFrom(bitAt(record.w)));
}

// Transposes the 32 x 32 bits of a warp, by swapping ever smaller squares.
INLINE u32 transposeBits(u32 word) {
#pragma unroll
  for (int side = 16; side > 0; side /= 2) {
    const u32 low = 0xffffffffu / ((1u << side) + 1), other = __shfl_xor_sync(WHOLE_WARP, word, side);
    word = laneId() & side ? (word & ~low) | (other >> side & low) : (word & low) | (other << side & ~low);
  }
  return word;
}

// Where queries are resident, four warps write the bits. Warp w has the keys of the columns of a quad's lane w.
INLINE u32 streamedKeyOfThread() { return columnAt(laneId(), threadIdx.x / 32); }

INLINE void writeQueryMask(MaskBits &mask, uint4 record, u32 firstQuery) {
#pragma unroll
  for (u32 first = 0; first < BLOCK_M; first += 32) {
    const u32 queries = hiddenBits(record, [&](u32 query) { return (int)(query - firstQuery - first); });
    mask[first + laneId()][threadIdx.x / 32] = transposeBits(queries);
  }
}

// Where keys are resident, each thread writes the bits of one key.
INLINE void writeKeyMask(MaskBits &mask, uint4 record, u32 firstQuery) {
#pragma unroll
  for (int lane = 0; lane < 4; lane++) {
    mask[threadIdx.x][lane] = hiddenBits(record, [&](u32 query) {
      const int column = query - firstQuery;
      return (column >> 3) * 2 + min(max((column & 7) - 2 * lane, 0), 2);
    });
  }
}

// Replaces the hidden scores of the thread's two rows. `tokens` count from the work tile's first.
INLINE void applyMask(Accumulators<BLOCK_N> &scores, const MaskBits &mask, const u32 (&tokens)[2], float replacement) {
#pragma unroll
  for (int r = 0; r < 2; r++) {
    const u32 word = mask[tokens[r]][quadLane()];
#pragma unroll
    for (int own = 0; own < BLOCK_N / 4; own++) {
      if (word >> own & 1) scores[own / 2 * 4 + 2 * r + own % 2] = replacement;
    }
  }
}
