// dK and dV on Hopper. Every matrix is transposed, so that a row is a key, and P and dS are A operands in registers.
// Where the accumulators of both do not fit, each has a launch of its own.
#include "common/gradients.cuh"
#include "hopper/roles.cuh"

INLINE void consume(Consumer &consumer) {
  const Params &params = consumer.params;
  const auto &k = consumer.shared.firstResident;

  for (; consumer.waitForWork(); consumer.workTiles++) {
    KeyRows rows(params, consumer.work(), consumer.firstRow);
    Accumulators<HEAD_SIZE> dk = {};
    Accumulators<VALUE_SIZE> dv = {};

    for (bool isLast = false; !isLast; consumer.blocks++) {
      Accumulators<BLOCK_N> s, dp;
      Operand<BLOCK_N> p, ds;
      const auto &q = consumer.first();
      startScores(s, k, consumer.warpgroup, q);  // S^T = K Q^T
      const KeptBits kept = rows.rows.keptIn(params, consumer.info());
      const auto &dOut = consumer.second();
#if WANTS_DK
      startScores(dp, consumer.shared.secondResident, consumer.warpgroup, dOut);  // dP^T = V dO^T
#endif
      isLast = consumer.isLastBlock();

      finishGemms<WANTS_DK>(s);
      rows.recomputeP(params, s, consumer.info());

      finishGemms<0>();
      if (isLast) consumer.releaseFirstResident(), consumer.releaseSecondResident();
      if (WANTS_DK) fenceRegisters(dp);
      rows.toOperands(params, p, ds, s, dp, consumer.info(), kept);

      if (WANTS_DV) startOutput(dv, p, dOut);  // dV += P^T dO
      rows.toKeyScale(ds, consumer.info());
      if (WANTS_DK) startOutput(dk, ds, q);  // dK += dS^T Q
      if (WANTS_DV) finishGemms<WANTS_DK>(dv, p);
      consumer.releaseSecond();
      if (WANTS_DK) finishGemms<0>(dk, ds);
      consumer.releaseFirst();
    }

    rows.finish(params, consumer.work(), consumer.firstRow, dk, dv);
  }
}
