// What the softmax step needs of a block beside its operands. The threads that plan the block put it in shared
// memory. Their loads and stores are apart, so that other work can go between them.
#include "common/dropout.cuh"
#include "common/mask.cuh"

// The fused backward in f16 scales dS for each query, as dQ needs, and then brings it to the scale that dK's sum shares.
#define RESCALES_DS (IS_FUSED && !IS_BF16 && !HOLDS_QUERIES)

struct alignas(16) BlockInfo {
  MaskBits mask;
  // Of the streamed rows. `lse` and `delta` are ready for `KeyRows` to use.
  alignas(8) float lse[HOLDS_QUERIES ? 1 : BLOCK_N];
  alignas(8) float delta[HOLDS_QUERIES ? 1 : BLOCK_N];
#if RESCALES_DS
  alignas(8) float dpScale[BLOCK_N];
  // Halves, with those of each lane of a quad together.
  alignas(16) unsigned short toKeyScale[BLOCK_N];
#endif
  alignas(8) u32 salts[HAS_DROPOUT ? BLOCK_N : 1];
#if HAS_ALIBI
  alignas(8) u32 positions[HAS_POSITIONS ? BLOCK_N : 1];
  float slope;
#endif
  u32 start;
  bool isMasked;
  // Only on Hopper: whether it ends its work tile.
  bool isLast;
  // The head of the streamed rows.
  u32 head;
};

// A query's statistics, which are 4 words apart. See `webgpu/common/row-stats.ts`.
INLINE const float *statsOf(const Params &params, u32 batch, u32 head, u32 token) {
  const u32 group = (batch * params.queryHeads + head) * tilesIn(params.queryLength) * (TILE / 4) + token / 4;
  return params.stats + (group * STAT_WORDS * 4 + token % 4);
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

// The fused backward's is at least that of the keys.
INLINE float dsScaleOfQuery(const Params &params, float dOutNorm, float delta) {
  return IS_BF16 ? 1.0f : fmaxf(dsScaleFor(params, dOutNorm, delta), IS_FUSED ? 1.0f : 0.0f);
}

// dK sums over queries, so there they share the scale of their largest. It is at least 1, so that no key is worse off
// than in a kernel that does not scale.
INLINE float dsScaleOfKeys(const Params &params, const WorkTile &work) {
  if (IS_BF16 || HOLDS_QUERIES) return 1.0f;
  const float *own = params.magnitudes + (work.batch * params.keyHeads + work.keyHead) * MAGNITUDES_PER_HEAD;
  return fmaxf(dsScaleFor(params, __ldg(own + MAGNITUDE_OF_DOUT), __ldg(own + MAGNITUDE_OF_DELTA)), 1.0f);
}

// One key's record, on its way into a masked block's info. There are 128 parts.
struct RecordLoad {
  u32 part;
  uint4 record = hiddenKey();

  // A null `records` could stand for `isNeeded`, but ptxas 13.0 then tests the pointer before its zeros have arrived.
  INLINE RecordLoad(const Params &params, const WorkTile &work, u32 start, const uint4 *records, u32 part, bool isNeeded = true)
      : part(part) {
    const u32 key = (HOLDS_QUERIES ? start : work.tokenAt(params, 0)) + MaskBits::keyOf(part);
    if (isNeeded && key < params.keyLength) record = __ldg(records + key);
  }

  INLINE void store(BlockInfo &info, const Params &params, const WorkTile &work, u32 start) const {
    info.mask.write(part, record, HOLDS_QUERIES ? work.tokenAt(params, 0) : start);
  }
};

// One streamed row's statistics, on their way.
struct StatsLoad {
  u32 row, salt, position;
  float slope, lse = EMPTY_LSE, delta = 0.0f, dOutNorm = 0.0f;

  INLINE StatsLoad(const Params &params, u32 batch, u32 head, u32 start, u32 row) : row(row) {
    const u32 token = start + row;
    if (!HOLDS_QUERIES && row < BLOCK_N && start < params.queryLength) {
      const float *stats = statsOf(params, batch, head, token);
      lse = __ldg(stats + 4 * STAT_LSE), delta = __ldg(stats + 4 * STAT_DELTA);
      if (RESCALES_DS) dOutNorm = __ldg(stats + 4 * STAT_DOUT_NORM);
    }
    if (HAS_DROPOUT) salt = HOLDS_QUERIES ? keySalt(params, token) : querySalt(params, batch, head, token);
    if (HAS_POSITIONS) position = HOLDS_QUERIES ? keyPosition(params, token) : queryPosition(params, token);
    if (HAS_ALIBI && !HOLDS_QUERIES) slope = slopeOf(params, batch, head);
  }

  INLINE void store(BlockInfo &info, const Params &params, float keyScale) const {
    if (row >= BLOCK_N) return;
    const float dsScale = RESCALES_DS ? dsScaleOfQuery(params, dOutNorm, delta) : keyScale;
    if constexpr (!HOLDS_QUERIES) {
      info.lse[row] = lse - P_BIAS;
      info.delta[row] = delta * (dsScale * P_UNIT);
    }
#if RESCALES_DS
    info.dpScale[row] = dsScale * P_UNIT;
    info.toKeyScale[row / 2 % 4 * (BLOCK_N / 4) + row / 8 * 2 + row % 2] = packHalves(__fdividef(keyScale, dsScale), 0.0f);
#endif
    if constexpr (HAS_DROPOUT) info.salts[row] = salt;
#if HAS_ALIBI
    if (HAS_POSITIONS) info.positions[row] = position;
    if (!HOLDS_QUERIES && row == 0) info.slope = slope;
#endif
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

  INLINE KeptBits keptIn(const Params &params, const BlockInfo &info) const { return {params, salts, info.salts}; }
};
