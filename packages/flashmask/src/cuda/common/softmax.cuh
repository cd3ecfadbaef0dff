// The forward's online softmax, for a thread's two rows. Exponents and logarithms are in base 2.
#include "common/epilogue.cuh"
#include "common/score-mods.cuh"

constexpr float LN_2 = 0.6931471805599453f;

struct OnlineSoftmax {
  // Rescaling is conditional, as in FlashAttention-4: rowMax moves only when a score passes it by this much.
  static constexpr float RESCALE_THRESHOLD = 8.0f;
  // Beyond this, rounding rowMax would cost P its accuracy, and the row is redone.
  static constexpr float LARGEST_MAX = 0x1p12f;
  // Where `outLow` is saved, O is divided by the sum of P as the MMAs saw it. An offset that all values share then comes
  // out exactly, which the backward's `dP - delta` relies on.
  static constexpr bool SUMS_ROUNDED = HAS_OUT_LOW && !HAS_DROPOUT;

  ThreadRows rows;
  ScoreTerms terms;
  // Of the scaled scores. The sums are over this thread's columns until `finish`.
  float rowMax[2] = {MINUS_INFINITY, MINUS_INFINITY}, rowSum[2] = {}, roundedSum[2] = {};
  float rescale[2];
  bool mustRescale;

  INLINE OnlineSoftmax(const Params &params, const WorkTile &work, u32 first) : rows(params, work, first), terms(params, work, first) {}

  // Applies the score mods and the mask to a block of S. Without mods, the sign of a negative scale goes into it, so that
  // its maximum is that of the scaled scores. With terms it becomes logits, whose distance from rowMax is then exact.
  INLINE void mask(const Params &params, Accumulators<BLOCK_N> &s, const BlockInfo &info) const {
    if (HAS_SOFTCAP) capScores(params, s);
#pragma unroll
    for (int i = 0; i < HAS_TERMS * BLOCK_N / 2; i++) s[i] = fmaf(s[i], logitScale(params), terms.onto(0.0f, params, info, i));
    if (HAS_NEGATIVE_SCALE) scaleRows(s, {-1.0f, -1.0f});
    if (info.isMasked) applyMask(s, info.mask, rows.tokens, MINUS_INFINITY);
  }

  // Turns S into P = exp2(S - rowMax), in place, and updates rowMax and rowSum.
  INLINE void exponentiate(const Params &params, Accumulators<BLOCK_N> &s) {
    const float scale = HAS_TERMS ? 1.0f : fmaxf(fabsf(logitScale(params)), 0x1p-100f);
    float blockMax[2] = {s[0], s[2]};
#pragma unroll
    for (int i = 1; i < BLOCK_N / 2; i++) blockMax[rowOf(i)] = fmaxf(blockMax[rowOf(i)], s[i]);
    const auto passes = [&](int r, float most) { return most * scale > rowMax[r] + RESCALE_THRESHOLD; };
    mustRescale = __any_sync(WHOLE_WARP, passes(0, blockMax[0]) | passes(1, blockMax[1]));
    if (mustRescale) {
#pragma unroll
      for (int r = 0; r < 2; r++) {
        const float most = maxOverQuad(blockMax[r]);
        const bool moves = passes(r, most);
        const float newMax = moves ? __fmul_rn(most, scale) : rowMax[r];
        rescale[r] = moves ? fastExp2(rowMax[r] - newMax) : 1.0f;
        rowMax[r] = newMax;
        rowSum[r] *= rescale[r];
        roundedSum[r] *= rescale[r];
      }
    }
    // A row that has seen nothing must not compute -inf + inf.
    const float shifts[2] = {rowMax[0] == MINUS_INFINITY ? 0.0f : rowMax[0], rowMax[1] == MINUS_INFINITY ? 0.0f : rowMax[1]};
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; i++) {
      s[i] = fastExp2(fmaf(s[i], scale, -shifts[rowOf(i)]));
      rowSum[rowOf(i)] += s[i];
    }
  }

  // O *= exp2(the old rowMax - the new one). On ordinary data this hardly ever runs after a row's first block.
  INLINE void rescaleOutput(Accumulators<VALUE_COLUMNS> &o) const {
    if (mustRescale) scaleRows(o, rescale);
  }

  // Rounds P to halves, after dropout.
  INLINE void toOperand(Operand<BLOCK_N> &operand, const Accumulators<BLOCK_N> &p, const KeptBits &kept) {
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; i += 2) {
      operand[i / 2] = packHalves(kept.apply(i, p[i]), kept.apply(i + 1, p[i + 1]));
      if (SUMS_ROUNDED) roundedSum[rowOf(i)] += lowBf16(operand[i / 2]) + highBf16(operand[i / 2]);
    }
  }

  // Stores lse = rowMax + log(rowSum) and out = O / rowSum; or under split-KV, the three parts for the combine.
  INLINE void finish(const Params &params, const WorkTile &work, u32 first, Accumulators<VALUE_COLUMNS> &o) const {
    const ResultRows results(params, work, first);
    float factors[2];
#pragma unroll
    for (int r = 0; r < 2; r++) {
      const Row &row = results.rows[r];
      const float sum = sumOverQuad(rowSum[r]), divisor = SUMS_ROUNDED ? sumOverQuad(roundedSum[r]) : sum;
      const bool isEmpty = sum == 0.0f, isLeader = row.exists && quadLane() == 0;
      // The share of the row's weight that its keys have, beside the sink.
      float weight = sum;
      if (params.splits > 1) {
        float2 *parts = reinterpret_cast<float2 *>(params.lse) + row.index * params.splits + work.split;
        if (isLeader) *parts = make_float2(isEmpty ? 0.0f : rowMax[r] * LN_2, sum);
      } else {
        const float sink = params.sink ? __ldg(params.sink + row.head) : MINUS_INFINITY;
        const float most = fmaxf(rowMax[r], sink * LOG2_E);
        const float ofKeys = sum * fastExp2(rowMax[r] - most), total = ofKeys + fastExp2(fmaf(sink, LOG2_E, -most));
        weight = __fdividef(ofKeys, total);
        if (isLeader) params.lse[lseIndex(params, work, row)] = isEmpty ? sink : (most + __log2f(total)) * LN_2;
        if (!isEmpty && !(fabsf(most) < LARGEST_MAX)) markRow(params, row, REDO_OUT);
      }
      factors[r] = isEmpty ? 0.0f : __fdividef(weight * params.keepScale, divisor);
      if (rowMax[r] != MINUS_INFINITY && !(fabsf(rowMax[r]) < LARGEST_MAX)) markRow(params, row, REDO_OUT);
    }
    scaleRows(o, factors);
    results.store(params, params.out, params.valueSize, REDO_OUT, o);
  }
};
