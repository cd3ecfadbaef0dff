// Masking within a block. The threads that load a block turn its keys' records into a bit for each score, which is set if
// that is hidden. A masked score then costs one select.
#include "common/fragment.cuh"

// Bits `first` to 31, for any `first`.
INLINE u32 bitsFrom(int first) { return __funnelshift_lc(0, 0xffffffffu, max(first, 0)); }

// A record's two intervals as bits, for the 32 queries from `first` on.
INLINE u32 hiddenBits(uint4 record, u32 first) {
  const auto from = [&](u32 query) { return bitsFrom(query - first); };
  return (from(record.x) & ~from(record.y)) | (from(record.z) & ~from(record.w));
}

// A record that hides its key from every query.
INLINE uint4 hiddenKey() { return make_uint4(0, 0x7fffffffu, 0, 0); }

#if HOLDS_QUERIES
// Transposes the 32 x 32 bits of a warp, by swapping ever smaller squares.
INLINE u32 transposeBits(u32 word) {
#pragma unroll
  for (int side = 16; side > 0; side /= 2) {
    const u32 low = 0xffffffffu / ((1u << side) + 1), other = __shfl_xor_sync(WHOLE_WARP, word, side);
    word = laneId() & side ? (word & ~low) | (other >> side & low) : (word & low) | (other << side & ~low);
  }
  return word;
}

template <int BITS> struct WordOf { using Type = unsigned char; };
template <> struct WordOf<16> { using Type = unsigned short; };
template <> struct WordOf<32> { using Type = u32; };

// For each query, a word for each lane of a quad, with that lane's columns in order.
struct MaskBits {
  WordOf<BLOCK_N / 4>::Type words[BLOCK_M < 32 ? 32 : BLOCK_M][4];

  // A warp writes 32 of the 128 parts together. They have the keys of one lane of a quad.
  static INLINE u32 keyOf(u32 part) { return columnAt(laneId(), part / 32); }

  INLINE void write(u32 part, uint4 record, u32 firstQuery) {
#pragma unroll
    for (u32 first = 0; first < BLOCK_M; first += 32) words[first + laneId()][part / 32] = transposeBits(hiddenBits(record, firstQuery + first));
  }

  INLINE u32 ofLane(u32 query) const { return words[query][quadLane()]; }
  static INLINE constexpr int bitOf(int ownColumn) { return ownColumn; }
};
#else
// For each key, its queries in order. A lane gathers its two of every eight.
struct MaskBits {
  static constexpr int WORDS = (BLOCK_N + 31) / 32;
  struct alignas(4 * WORDS) Key { u32 words[WORDS]; } keys[BLOCK_M];

  static INLINE u32 keyOf(u32 part) { return part; }

  INLINE void write(u32 part, uint4 record, u32 firstQuery) {
#pragma unroll
    for (int word = 0; word < WORDS; word++) {
      if (part < BLOCK_M) keys[part].words[word] = hiddenBits(record, firstQuery + 32 * word);
    }
  }

  INLINE u32 ofLane(u32 key) const {
    const Key own = keys[key];
    u32 bits = 0;
#pragma unroll
    for (int word = 0; word < WORDS; word++) bits += (own.words[word] >> 2 * quadLane() & 0x03030303u) << 2 * word;
    return bits;
  }

  static INLINE constexpr int bitOf(int ownColumn) { return ownColumn / 2 % 4 * 8 + ownColumn / 8 * 2 + ownColumn % 2; }
};
#endif

// Replaces the hidden scores of the thread's two rows. `tokens` count from the work tile's first.
INLINE void applyMask(Accumulators<BLOCK_N> &scores, const MaskBits &mask, const u32 (&tokens)[2], float replacement) {
#pragma unroll
  for (int r = 0; r < 2; r++) {
    const u32 bits = mask.ofLane(tokens[r]);
#pragma unroll
    for (int own = 0; own < BLOCK_N / 4; own++) {
      if (bits >> mask.bitOf(own) & 1) scores[own / 2 * 4 + 2 * r + own % 2] = replacement;
    }
  }
}
