import { call, type Draw, type FuzzCalls, type PlannedCall } from '@wgops/testing/fuzz';
import { anyMask, anyRecords } from '../../mask/conformance/fuzz.js';
import { planBalance, scoreChunks, shard, unshard } from '../src/index.js';

/** A plan whose ranks all have `tokens` tokens. */
export function evenPlan(draw: Draw): { plan: PlannedCall; ranks: number; tokens: number } {
  const [ranks, chunkSize] = [draw.integer(1, 3), draw.length(33, 1)];
  const tokens = chunkSize * draw.integer(1, 3);
  const options = { ranks, chunkSize, tileRows: chunkSize, tileKeys: chunkSize };
  return { plan: call(planBalance, anyMask(draw, ranks * tokens), options), ranks, tokens };
}

/** A shape with `tokens` along some axis. */
export function shapeWith(draw: Draw, tokens: number): { shape: number[]; axis: number } {
  const others = draw.list(draw.integer(0, 3), () => draw.length(9));
  const axis = draw.integer(0, others.length);
  return { shape: others.toSpliced(axis, 0, tokens), axis };
}

export const fuzzCalls: FuzzCalls = {
  scoreChunks(draw): PlannedCall {
    const [length, causal, tileRows] = [draw.length(), draw.chance(0.5), draw.length(33, 1)];
    const records = anyRecords(draw, [draw.length(2), draw.length(2)], length, length, causal);
    const tiles = { tileRows, tileKeys: draw.pick([tileRows, 1]) };
    return call(scoreChunks, records, { causal, chunkSize: tileRows * draw.integer(1, 3), ...tiles });
  },
  shard(draw): PlannedCall {
    const { plan, ranks, tokens } = evenPlan(draw);
    const { shape, axis } = shapeWith(draw, ranks * tokens);
    return call(shard, draw.tensor(shape, draw.dtype()), plan, draw.integer(0, ranks - 1), { axis });
  },
  unshard(draw): PlannedCall {
    const { plan, ranks, tokens } = evenPlan(draw);
    const [{ shape, axis }, dtype] = [shapeWith(draw, tokens), draw.dtype()];
    return call(
      unshard,
      draw.list(ranks, () => draw.tensor(shape, dtype)),
      plan,
      { axis },
    );
  },
};
