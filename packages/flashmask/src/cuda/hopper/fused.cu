// The whole backward on Hopper in five GEMMs, as in FlashAttention-3. It is `dkv.cu` with dQ added, whose sum over the
// work tiles has a fixed order. See `ordered-dq.cuh`.
//
// dQ needs both consumers' dS. It runs one block late, so that neither waits for the other.
#include "common/gradients.cuh"
#include "hopper/roles.cuh"

// It has no registers left for dropout.
static_assert(!HAS_DROPOUT);

INLINE void consume(Consumer &consumer) {
  const Params &params = consumer.params;
  const u32 warpgroup = consumer.warpgroup;
  const auto &k = consumer.shared.firstResident;
  const auto &v = consumer.shared.secondResident;
  OrderedDq &ordered = consumer.shared.dq;

  for (; consumer.waitForWork(); consumer.workTiles++) {
    KeyRows rows(params, consumer.work(), consumer.firstRow);
    Accumulators<HEAD_SIZE> dk = {};
    Accumulators<VALUE_SIZE> dv = {};
    bool isLast;

    const auto step = [&](bool hasPrevious) {
      Accumulators<BLOCK_N> s, dp;
      Accumulators<64> dq;
      Operand<BLOCK_N> p, ds;
      const u32 n = consumer.blocks;
      const auto &q = consumer.first();
      isLast = consumer.isLastBlock();
      startScores(s, k, warpgroup, q);  // S^T = K Q^T
      const auto &dOut = consumer.second();
      startScores(dp, v, warpgroup, dOut);  // dP^T = V dO^T

      finishGemms<1>(s);
      rows.recomputeP(params, s, consumer.info());

      finishGemms<0>(dp);
      if (isLast) consumer.releaseSecondResident();
      rows.toOperands(params, p, ds, s, dp, consumer.info(), KeptBits());
      ordered.storeDs(n, consumer.firstRow, ds);
      rows.toKeyScale(ds, consumer.info());

      if (hasPrevious) ordered.startPiece(dq, n - 1, warpgroup, k);  // dQ = dS K, for the previous block
      startOutput(dv, p, dOut);                                      // dV += P^T dO
      startOutput(dk, ds, q);                                        // dK += dS^T Q
      finishGemms<1>(dv, p);
      consumer.releaseSecond();
      if (hasPrevious) {
        const DqCorrection correction = ordered.measure(params, n - 1, warpgroup);
        fenceRegisters(dq);
        ordered.storePiece(dq, correction, n - 1, warpgroup);
      }
      fenceAsyncProxy();
      ordered.dsPipeline.commit(n);
      if (hasPrevious) ordered.piecePipelines[warpgroup].commit(n - 1);
      finishGemms<0>(dk, ds);
      consumer.releaseFirst();
      consumer.blocks++;
    };

    step(false);
    while (!isLast) step(true);

    Accumulators<64> dq;
    const u32 last = consumer.blocks - 1;
    ordered.startPiece(dq, last, warpgroup, k);
    const DqCorrection correction = ordered.measure(params, last, warpgroup);
    finishGemms<0>(dq);
    consumer.releaseFirstResident();
    ordered.storePiece(dq, correction, last, warpgroup);
    fenceAsyncProxy();
    ordered.piecePipelines[warpgroup].commit(last);

    rows.finish(params, consumer.work(), consumer.firstRow, dk, dv);
  }
}
