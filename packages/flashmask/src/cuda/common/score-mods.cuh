// The stage between S and the softmax, as in `webgpu/common/score-mods.ts`: the soft cap, and then the terms of ALiBi and
// the bias. Here logits are in base 2.
#include "common/block-info.cuh"

constexpr float LOG2_E = 1.4426950408889634f;
constexpr bool HAS_TERMS = HAS_ALIBI || BIAS_BYTES > 0;

// From a score, or under a soft cap from its tanh, to a logit.
INLINE float logitScale(const Params &params) { return (HAS_SOFTCAP ? params.softcap : params.scale) * LOG2_E; }

INLINE float tanhNearZero(float x) {
  constexpr float TERMS[] = {TANH_TERMS};
  const float square = x * x;
  return x * fmaf(fmaf(fmaf(fmaf(TERMS[3], square, TERMS[2]), square, TERMS[1]), square, TERMS[0]), square, 1.0f);
}

// Turns S into tanh(S scale / softcap). Most blocks need only the polynomial, which leaves the exponential unit to the
// softmax. A score has the same bits on either path, so what else is in its block cannot change it.
INLINE void capScores(const Params &params, Accumulators<BLOCK_N> &s) {
  float most[2] = {};
#pragma unroll
  for (int i = 0; i < BLOCK_N / 2; i++) {
    s[i] *= params.scale * params.perSoftcap;
    most[rowOf(i)] = fmaxf(most[rowOf(i)], fabsf(s[i]));
  }
  if (__any_sync(WHOLE_WARP, fmaxf(most[0], most[1]) > TANH_NEAR)) {
#pragma unroll
    for (float &x : s) x = fabsf(x) > TANH_NEAR ? 1.0f - __fdividef(2.0f, fastExp2(2.0f * LOG2_E * x) + 1.0f) : tanhNearZero(x);
  } else {
#pragma unroll
    for (float &x : s) x = tanhNearZero(x);
  }
}

INLINE float biasAt(const Params &params, u32 index) {
  const float bias = BIAS_BYTES == 4 ? __ldg(static_cast<const float *>(params.bias) + index)
                                     : widen(__ldg(static_cast<const unsigned short *>(params.bias) + index));
  return (BIAS_BYTES == 4 || IS_BF16) && bias < LEAST_BIAS && bias != MINUS_INFINITY ? LEAST_BIAS : bias;
}

// ALiBi and the bias, for a thread's two rows.
struct ScoreTerms {
  // A query's slope. That of a key comes with each block, since it is its query head's.
  float slopes[2];
  // Where each row stands among the streamed ones, and where its bias starts.
  u32 positions[2], biasStarts[2];

  INLINE ScoreTerms(const Params &params, const WorkTile &work, u32 first) {
    const u32 keys = HAS_ALIBI && params.lengths ? planWord(params, params.lengths + work.batch) : params.keyLength;
    const u32 shift = HAS_POSITIONS && params.queryPositions ? 0 : keys - params.queryLength;
#pragma unroll
    for (int r = 0; r < 2; r++) {
      const u32 index = first + laneId() / 4 + 8 * r, token = work.tokenAt(params, index);
      const Row row = work.rowAt(params, index);
      if (HAS_ALIBI && HOLDS_QUERIES) slopes[r] = slopeOf(params, work.batch, row.head);
      positions[r] = HOLDS_QUERIES ? (HAS_POSITIONS ? queryPosition(params, token) : token) + shift
                                   : (HAS_POSITIONS ? keyPosition(params, token) : token) - shift;
      biasStarts[r] = work.batch * params.biasItemStride +
                      (HOLDS_QUERIES ? row.head * params.biasHeadStride + row.token * params.biasRowStride : row.token);
    }
  }

  // `offset` plus the terms of the thread's score `i` in a block.
  INLINE float onto(float offset, const Params &params, const BlockInfo &info, int i) const {
    const int r = rowOf(i), further = columnAt(ownColumnOf(i), 0);
    const u32 firstToken = info.start + columnAt(0, quadLane());
#if HAS_ALIBI
    const float distance = HAS_POSITIONS ? (int)(atColumn(info.positions, i) - positions[r]) : (float)(int)(firstToken - positions[r]) + further;
    offset = fmaf(fabsf(distance), (HOLDS_QUERIES ? slopes[r] : info.slope) * -LOG2_E, offset);
#endif
    if (BIAS_BYTES == 0) return offset;
    // Past the end the last row repeats. Under a condition, each load would wait for the one before it.
    const u32 token = min(firstToken + further, streamedLength(params) - 1);
    const u32 index = biasStarts[r] + (HOLDS_QUERIES ? token : info.head * params.biasHeadStride + token * params.biasRowStride);
    return fmaf(biasAt(params, index), LOG2_E, offset);
  }

  // For the backward: P, from score `i` or its tanh.
  INLINE float probability(const Params &params, const BlockInfo &info, int i, float score, float lse) const {
    return fastExp2(fmaf(score, logitScale(params), onto(-lse, params, info, i)));
  }
};
