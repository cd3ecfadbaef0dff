import type { Tensor } from '@wgops/core';
import { isFloat } from '@wgops/testing';
import {
  call,
  type Draw,
  type FuzzCalls,
  free,
  type Operator,
  type PlannedCall,
  type PlannedTensor,
  withGradients,
} from '@wgops/testing/fuzz';
import { evenPlan, shapeWith } from '../../cp-balance/conformance/fuzz.js';
import {
  allReduce,
  broadcast,
  type Communicator,
  contextParallelAttention,
  runInProcess,
  toBalanced,
  toContiguous,
} from '../src/parallel/index.js';
import { formOf } from './fuzz.js';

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

/** The tensors of each rank are its tree. */
function overTrees(draw: Draw, operator: typeof allReduce): PlannedCall {
  const [ranks, leaves] = [
    draw.integer(1, 3),
    draw.list(draw.integer(1, 3), () => ({ shape: draw.shape(), dtype: draw.float() })),
  ];
  const tensors = draw.list(ranks, () => leaves.map(({ shape, dtype }) => draw.tensor(shape, dtype)));
  const run = (...args: unknown[]): unknown =>
    onRanks(ranks, (communicator) => {
      const tree = args.slice(leaves.length * communicator.rank, leaves.length * (communicator.rank + 1));
      return operator(tree, { ...(args.at(-1) as object), communicator });
    });
  Object.defineProperty(run, 'name', { value: `${operator.name} on ranks` });
  return call(run, ...tensors.flat(), { bucketBytes: draw.integer(1000, 9000) }).forwardOnly();
}

export const fuzzCalls: FuzzCalls = {
  allReduce: (draw) => overTrees(draw, allReduce),
  broadcast: (draw) => overTrees(draw, broadcast),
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
    return collective(draw, contextParallelAttention, operands, {
      plan,
      ...extras(2),
      ...(draw.isWide && draw.chance(0.1) && { alibiSlopes: draw.tensor([2], 'f32') }),
    });
  },
};
