// Checks of `captureGraph`.
import assert from 'node:assert/strict';
import { add, grad, type Tensor } from '@wgops/core';
import { captureGraph } from '@wgops/cuda';
import { embedding } from '@wgops/indexing';
import { matmul, sum } from '@wgops/linalg';
import { heldBytes } from '@wgops/testing';
import { assertValues, type Check, errorOf } from './check.js';

type Floats = Tensor<'f32'>;

export const GRAPH_CHECKS: readonly Check[] = [
  {
    name: 'a graph repeats kernels, products, fills and uploads on new inputs, and on what it closes over',
    async run(context): Promise<void> {
      const [weight, total] = [context.tensor([1, 2, 3, 4], [2, 2]), context.zeros([1, 2])];
      const step = (x: Floats): { y: Floats } => {
        const [offset, zeros] = [context.tensor([10, 20], [1, 2]), context.zeros([1, 2])];
        for (const own of [offset, zeros, total]) add(own, x, { out: own });
        return { y: add(matmul(x, weight), add(offset, zeros)) };
      };
      const { output, replay } = captureGraph(step, [context.tensor([1, 0], [1, 2])]);
      const second = replay(context.tensor([0, 1], [1, 2]));
      add(weight, weight, { out: weight });
      weight.dispose();
      // It would get the memory of the weight or of a temporary, if the graph did not hold them.
      const bystander = context.tensor([7, 7], [2]);
      const third = replay(context.tensor([1, 1], [1, 2]));
      replay.dispose();
      await assertValues(output.y, [13, 22]);
      await assertValues(second.y, [13, 26]);
      await assertValues(third.y, [20, 34]);
      await assertValues(total, [2, 2]);
      await assertValues(bystander, [7, 7]);
    },
  },
  {
    name: "a fault in a graph rejects that replay's results, and no other's",
    async run(context): Promise<void> {
      const table = context.tensor([1, 2, 3], [3, 1]);
      const ids = (id: number): Tensor<'i32'> => context.tensor([id], [1], 'i32');
      const both = (a: Tensor<'i32'>, b: Tensor<'i32'>): Floats => add(embedding(table, a), embedding(table, b));
      const { output, replay } = captureGraph(both, [ids(0), ids(5)]);
      const [before, bad, after] = [replay(ids(0), ids(1)), replay(ids(9), ids(1)), replay(ids(2), ids(2))];
      await assert.rejects(output.read(), errorOf('INDEX_OUT_OF_RANGE', /^embedding: index 5/));
      await assert.rejects(bad.read(), errorOf('INDEX_OUT_OF_RANGE', /^embedding: index 9/));
      await assertValues(before, [3]);
      await assertValues(after, [6]);
    },
  },
  {
    name: 'a graph refuses what it cannot repeat, and its scope frees it',
    async run(context): Promise<void> {
      const x: Floats = context.tensor([1, 2], [2]);
      const before = heldBytes(context);
      const ended = context.createScope();
      const { replay } = ended.run(() => captureGraph((own: Floats) => add(own, own), [x]));
      context.scope(() => {
        assert.throws(() => replay(context.zeros([3])), errorOf('INVALID_SHAPE', /inputs\[0\]/));
        assert.throws(() => grad((own: Floats) => sum(replay(own)))(x), errorOf('NO_GRADIENT'));
        assert.throws(() => captureGraph((own) => replay(own), [x]), errorOf('INVALID_ARGUMENT', /being captured/));
        assert.throws(
          () => captureGraph((own) => add(own, own, { out: own }), [x]),
          errorOf('INVALID_ARGUMENT', /copies/),
        );
        assert.throws(() => captureGraph(async (own) => own, [x]), errorOf('INVALID_ARGUMENT', /promise/));
      });
      ended.dispose();
      assert.throws(() => replay(x), errorOf('DISPOSED'));
      assert.equal(heldBytes(context), before);
      await assertValues(add(x, x), [2, 4]);
    },
  },
];
