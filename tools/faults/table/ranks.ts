import type { Tensor } from '@wgops/core';
import { planBalance, scoreChunks, shard, unshard } from '@wgops/cp-balance';
import {
  type Communicator,
  contextParallelAttention,
  runInProcess,
  toBalanced,
  toContiguous,
} from '@wgops/flashmask/parallel';
import { isFloat } from '@wgops/testing';
import type { Draw, Table } from '../draw.js';
import { free, withGradients } from '../perform.js';
import { call, type Operator, type PlannedCall, type PlannedTensor } from '../plan.js';
import { formOf } from './attention.js';
import { anyMask, anyRecords } from './masks.js';

/** A plan whose ranks all have `tokens` tokens. */
function evenPlan(draw: Draw): { plan: PlannedCall; ranks: number; tokens: number } {
  const [ranks, chunkSize] = [draw.integer(1, 3), draw.length(33, 1)];
  const tokens = chunkSize * draw.integer(1, 3);
  const options = { ranks, chunkSize, tileRows: chunkSize, tileKeys: chunkSize };
  return { plan: call(planBalance, anyMask(draw, ranks * tokens), options), ranks, tokens };
}

/** A shape with `tokens` along some axis. */
function shapeWith(draw: Draw, tokens: number): { shape: number[]; axis: number } {
  const others = draw.list(draw.integer(0, 3), () => draw.length(9));
  const axis = draw.integer(0, others.length);
  return { shape: others.toSpliced(axis, 0, tokens), axis };
}

/** Calls `program` on each rank, and frees the results of those that succeed if another fails. */
async function onRanks(ranks: number, program: (communicator: Communicator) => unknown): Promise<unknown[]> {
  const results: unknown[] = [];
  try {
    await runInProcess(ranks, async (communicator) => {
      results[communicator.rank] = await program(communicator);
    });
    return results;
  } catch (error) {
    free(results);
    throw error;
  }
}

/** A call on every rank, each with its own tensors. A gradient is a collective too, so the ranks take it themselves. */
function collective(draw: Draw, operator: Operator, ranks: PlannedTensor[][], options: object): PlannedCall {
  const count = ranks[0].length;
  const takesGradients = isFloat(ranks[0][0].dtype) && draw.chance(0.5);
  const run = (...args: unknown[]): unknown =>
    onRanks(ranks.length, (communicator) => {
      const f = (...xs: unknown[]): unknown =>
        (operator as PlannedCall['run'])(...xs, { ...(args.at(-1) as object), communicator });
      const own = args.slice(count * communicator.rank, count * (communicator.rank + 1));
      return (takesGradients ? withGradients(f) : f)(...(own as Tensor[]));
    });
  Object.defineProperty(run, 'name', { value: `${operator.name} on ranks` });
  return call(run, ...ranks.flat(), options).forwardOnly();
}

function changeLayout(draw: Draw, run: Operator): PlannedCall {
  const { plan, ranks, tokens } = evenPlan(draw);
  const [{ shape, axis }, dtype] = [shapeWith(draw, tokens), draw.dtype()];
  return collective(
    draw,
    run,
    draw.list(ranks, () => [draw.tensor(shape, dtype)]),
    { plan, axis },
  );
}

export const BALANCE: Table = {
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

export const PARALLEL: Table = {
  toBalanced: (draw) => changeLayout(draw, toBalanced),
  toContiguous: (draw) => changeLayout(draw, toContiguous),
  contextParallelAttention(draw): PlannedCall {
    const { plan, ranks, tokens } = evenPlan(draw);
    const { dtype, D, Dv, extras } = formOf(draw);
    const shapes = [
      [1, tokens, 2, D],
      [1, tokens, 1, D],
      [1, tokens, 1, Dv],
    ];
    const operands = draw.list(ranks, () => shapes.map((shape) => draw.tensor(shape, dtype)));
    return collective(draw, contextParallelAttention, operands, { plan, ...extras(2) });
  },
};
