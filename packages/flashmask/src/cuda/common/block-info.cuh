// What the softmax step needs of a block beside its operands. The 128 threads that load the block put it in shared
// memory, in two halves, so that they can wait for a free pipeline stage under the latency of their loads.
#include "common/dropout.cuh"
#include "common/mask.cuh"

struct alignas(16) BlockInfo {
  MaskBits mask;
  // Of the streamed rows. `lse` and `delta` are ready for `KeyRows` to use.
  alignas(8) float lse[HOLDS_QUERIES ? 1 : BLOCK_N];
  alignas(8) float delta[HOLDS_QUERIES ? 1 : BLOCK_N];
  alignas(8) u32 salts[HAS_DROPOUT ? BLOCK_N : 1];
  u32 start;
  bool isMasked, isLast;
};

// A query's statistic. See `webgpu/common/row-stats.ts`.
INLINE float statOf(const Params &params, u32 batch, u32 head, u32 token, u32 word) {
  const u32 group = (batch * params.queryHeads + head) * tilesIn(params.queryLength) * (TILE / 4) + token / 4;
  return __ldg(params.stats + (group * STAT_WORDS + word) * 4 + token % 4);
}

// In f16 the backward holds P times 2^P_BIAS, so that a long row's small probabilities keep their precision.
constexpr float P_BIAS = IS_BF16 ? 0.0f : 12.0f;
constexpr float P_UNIT = IS_BF16 ? 1.0f : 0x1p-12f;

// In f16 it also holds dS times a power of two, which makes it independent of the size of dO. With values of ordinary
// size that leaves dS far from both ends of f16's range. A row where it overflows is not finite, and is redone.
INLINE float dsScaleFor(const Params &params, float dOutNorm, float delta) {
  const u32 exponent = __float_as_uint(params.keepScale * dOutNorm + fabsf(delta)) >> 23 & 0xff;
  return __uint_as_float((2 * 127 + 9 - min(max(exponent, 67u), 187u)) << 23);
}

// dK sums over queries, so there they share the scale of their largest. It is at least 1, so that no key is worse off
// than in a kernel that does not scale.
INLINE float dsScaleOfKeys(const Params &params, const WorkTile &work) {
  if (IS_BF16 || HOLDS_QUERIES) return 1.0f;
  const float *own = params.magnitudes + (work.batch * params.keyHeads + work.keyHead) * MAGNITUDES_PER_HEAD;
  return fmaxf(dsScaleFor(params, __ldg(own + MAGNITUDE_OF_DOUT), __ldg(own + MAGNITUDE_OF_DELTA)), 1.0f);
}

// One thread's part of a BlockInfo, on its way.
struct BlockInfoLoad {
  u32 start;
  bool isMasked;
  uint4 record;
  float lse, delta;
  u32 salt;

  INLINE BlockInfoLoad(const Params &params, const WorkTile &work, const BlockIterator &block)
      : start(block.start), isMasked(block.needsMask(params)), record(hiddenKey()), lse(EMPTY_LSE), delta(0.0f) {
    const u32 key = HOLDS_QUERIES ? start + streamedKeyOfThread() : work.tokenAt(params, threadIdx.x);
    if (isMasked && key < params.keyLength) record = __ldg(block.records(params) + key);
    const u32 token = start + threadIdx.x;
    if (!HOLDS_QUERIES && threadIdx.x < BLOCK_N && token < params.queryLength) {
      lse = statOf(params, work.batch, block.head, token, STAT_LSE);
      delta = statOf(params, work.batch, block.head, token, STAT_DELTA);
    }
    if (HAS_DROPOUT) salt = HOLDS_QUERIES ? keySalt(params, token) : querySalt(params, work.batch, block.head, token);
  }

  INLINE void store(BlockInfo &info, const Params &params, const WorkTile &work, float dsScale, bool isLast) const {
    if (isMasked) {
      if (HOLDS_QUERIES) writeQueryMask(info.mask, record, work.tokenAt(params, 0));
      else if (threadIdx.x < BLOCK_M) writeKeyMask(info.mask, record, start);
    }
    if (threadIdx.x < BLOCK_N) {
      if constexpr (!HOLDS_QUERIES) {
        info.lse[threadIdx.x] = lse - P_BIAS;
        info.delta[threadIdx.x] = delta * (dsScale * P_UNIT);
      }
      if constexpr (HAS_DROPOUT) info.salts[threadIdx.x] = salt;
    }
    if (threadIdx.x == 0) {
      info.start = start;
      info.isMasked = isMasked;
      info.isLast = isLast;
    }
  }
};

// A thread's two resident rows, as masking and dropout know them.
struct ThreadRows {
  u32 tokens[2], salts[2];

  // `first` is the first of its warp's 16 rows.
  INLINE ThreadRows(const Params &params, const WorkTile &work, u32 first) {
#pragma unroll
    for (int r = 0; r < 2; r++) {
      const u32 index = first + laneId() / 4 + 8 * r;
      tokens[r] = PACKS_HEADS ? work.tokenAt(params, index) - work.tokenAt(params, 0) : index;
      const Row row = work.rowAt(params, index);
      if (HAS_DROPOUT) salts[r] = HOLDS_QUERIES ? querySalt(params, work.batch, row.head, row.token) : keySalt(params, row.token);
    }
  }
};
