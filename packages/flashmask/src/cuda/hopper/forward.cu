// The forward on Hopper, with FlashAttention-3's two overlaps. Within a warpgroup, a block's softmax runs under the
// previous block's P V. And the two warpgroups take turns to start their GEMMs, so that one's softmax runs under the
// other's as well.
#include "common/softmax.cuh"
#include "hopper/roles.cuh"

INLINE void consume(Consumer &consumer) {
  const Params &params = consumer.params;
  const u32 warpgroup = consumer.warpgroup;
  const auto &q = consumer.shared.firstResident;
  if (warpgroup == 1) consumer.passTurn();

  for (; consumer.waitForWork(); consumer.workTiles++) {
    OnlineSoftmax softmax(params, consumer.work(), consumer.firstRow);
    Accumulators<VALUE_SIZE> o = {};
    Accumulators<BLOCK_N> s;
    Operand<BLOCK_N> p;
    KeptBits kept;
    bool isLast;

    // S is ready: mask it, hand K back, and turn it into P.
    const auto softmaxStep = [&] {
      isLast = consumer.isLastBlock();
      if (isLast) consumer.releaseFirstResident();
      softmax.mask(params, s, consumer.info());
      kept = softmax.rows.keptIn(params, consumer.info());
      consumer.releaseFirst();
      softmax.exponentiate(params, s);
    };

    const auto &firstK = consumer.first();
    consumer.waitForTurn();
    startScores(s, q, warpgroup, firstK);
    consumer.passTurn();
    finishGemms<0>(s);
    softmaxStep();
    softmax.toOperand(p, s, kept);
    consumer.blocks++;

    while (!isLast) {
      const auto &k = consumer.first();
      consumer.waitForTurn();
      startScores(s, q, warpgroup, k);        // S = Q K^T
      startOutput(o, p, consumer.second(1));  // O += P V, for the previous block
      consumer.passTurn();
      finishGemms<1>(s);
      softmaxStep();
      // V has long since come. Asking again ends a basic block, or ptxas would hoist the next wait above the softmax.
      consumer.second(1);
      finishGemms<0>(o, p);
      consumer.releaseSecond(1);
      softmax.rescaleOutput(o);
      softmax.toOperand(p, s, kept);
      consumer.blocks++;
    }

    startOutput(o, p, consumer.second(1));
    finishGemms<0>(o, p);
    consumer.releaseSecond(1);
    softmax.finish(params, consumer.work(), consumer.firstRow, o);
  }
}
