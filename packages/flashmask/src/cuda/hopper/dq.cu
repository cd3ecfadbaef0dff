// dQ on Hopper. Each row has one warp, which adds its blocks in order, so dQ needs no atomics and repeats to the bit.
#include "common/gradients.cuh"
#include "hopper/roles.cuh"

INLINE void consume(Consumer &consumer) {
  const Params &params = consumer.params;
  const auto &q = consumer.shared.firstResident;
  const auto &dOut = consumer.shared.secondResident;

  for (; consumer.waitForWork(); consumer.workTiles++) {
    QueryRows rows(params, consumer.work(), consumer.firstRow);
    Accumulators<HEAD_SIZE> dq = {};

    for (bool isLast = false; !isLast; consumer.blocks++) {
      Accumulators<BLOCK_N> s, dp;
      Operand<BLOCK_N> ds;
      const auto &k = consumer.first();
      startScores(s, q, consumer.warpgroup, k);                      // S = Q K^T
      const KeptBits kept = rows.rows.keptIn(params, consumer.info());
      startScores(dp, dOut, consumer.warpgroup, consumer.second());  // dP = dO V^T
      isLast = consumer.isLastBlock();

      finishGemms<1>(s);
      rows.recomputeP(params, s, consumer.info());

      finishGemms<0>(dp);
      consumer.releaseSecond();
      if (isLast) consumer.releaseFirstResident(), consumer.releaseSecondResident();
      rows.toDS(params, dp, s, consumer.info(), kept);
      pack(ds, dp);

      startOutput(dq, ds, k);  // dQ += dS K
      if (IS_BF16) rows.correction.add(consumer.info().start, ds);
      finishGemms<0>(dq, ds);
      consumer.releaseFirst();
    }

    rows.finish(params, consumer.work(), consumer.firstRow, dq);
  }
}
