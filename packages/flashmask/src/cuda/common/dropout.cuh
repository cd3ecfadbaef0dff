// The pattern of `dropout.ts`.
#include "common/fragment.cuh"
#include "common/scheduler.cuh"

INLINE u32 mixBits(u32 word) {
  word = (word ^ word >> 16) * 0x85ebca6bu;
  word = (word ^ word >> 13) * 0xc2b2ae35u;
  return word ^ word >> 16;
}

INLINE u32 querySalt(const Params &params, u32 batch, u32 head, u32 token) {
  return mixBits(mixBits(mixBits(params.querySeed + batch) + head) ^ mixBits(queryPosition(params, token)));
}

INLINE u32 keySalt(const Params &params, u32 token) { return mixBits(params.keySeed + keyPosition(params, token)); }

// Which of a thread's scores in a block are kept.
struct KeptBits {
  u32 words[2] = {};

  INLINE KeptBits() {}

  INLINE KeptBits(const Params &params, const u32 (&rowSalts)[2], const u32 *columnSalts) {
    // Unrolled further, the hashes would take registers from the accumulators.
#pragma unroll 1
    for (int first = 0; first < (HAS_DROPOUT ? BLOCK_N : 0); first += 16) {
      u32 bits[2] = {};
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const bool isKept = mixBits(rowSalts[rowOf(i)] + atColumn(columnSalts + first, i)) >= params.threshold;
        bits[rowOf(i)] |= (u32)isKept << ownColumnOf(i);
      }
      words[0] |= bits[0] << first / 4, words[1] |= bits[1] << first / 4;
    }
  }

  // `value`, or zero if score `i` is dropped. The scale of the kept ones is applied elsewhere.
  INLINE float apply(int i, float value) const { return !HAS_DROPOUT || words[rowOf(i)] >> ownColumnOf(i) & 1 ? value : 0.0f; }
};
