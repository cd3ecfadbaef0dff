// All that one rank of `contextParallelAttention` asks of its device, with no other rank. The benchmark times it.
import type { FloatDType, Tensor } from '@wgops/core';
import { reshape } from '@wgops/core';
import type { Plan } from '@wgops/cp-balance';
import type { Mask } from '@wgops/mask';
import type { AttentionOptions } from '../src/index.js';
import { localMask } from '../src/parallel/local-mask.js';
import { type Attended, addTerms, attendTo, gradientsOf, merge, type Part } from '../src/parallel/parts.js';
import { type Keys, shareOf } from '../src/parallel/routes.js';
import { gatherTable, sumRows } from '../src/parallel/sum-rows.js';
import { DeviceTransfer } from '../src/parallel/transfer.js';

type Inputs = Readonly<Record<'q' | 'k' | 'v' | 'dOut', Tensor<FloatDType>>>;

export interface Passes {
  forward(): Attended;
  /** Gives `dq`. */
  backward(attended: Attended): Tensor;
}

/** The mask between a rank's rows and all the keys that it needs. */
export function wholeMaskOf(plan: Plan, rank: number): Mask {
  return shareOf(plan, rank, false).fetched.mask;
}

/**
 * The rank's attention in one part and in two, and its packing and unpacking for NCCL. `k` and `v` have the keys of
 * `wholeMaskOf`, which must include all of the rank's own, and some of another's. It needs a running scope.
 */
export function workOf(
  plan: Plan,
  rank: number,
  { q, k, v, dOut }: Inputs,
  variant: AttentionOptions['variant'],
): { whole: Passes; split: Passes; routing: Record<'forward' | 'backward', () => unknown> } {
  const { context, dtype } = q;
  const [all, { own, fetched, fetch, giveBack }] = [shareOf(plan, rank, false).fetched, shareOf(plan, rank, true)];
  const columns = new Map(Array.from(all.keyPositions, (token, column) => [token, column]));
  const partOf = (keys: Keys): Part => {
    const table = gatherTable(keys.keyPositions.map((token) => columns.get(token) as number));
    const [ownK, ownV] = [k, v].map((x) => {
      const rows = reshape(x, [x.shape[0], x.shape[1], -1]);
      return reshape(sumRows('gather', rows, rows, table, dtype), x.shape.with(1, keys.keyPositions.length));
    });
    return { k: ownK, v: ownV, options: { mask: localMask('bench', context, keys, {}), variant } };
  };
  const [everything, first, second] = [all, own as Keys, fetched].map(partOf);
  const needs = { outLow: dtype === 'bf16', gradient: true };
  const [ownTerms, fetchedTerms] = [first, second].map((part) => context.zeros(part.k.shape));
  const twice = (cargo: ConstructorParameters<typeof DeviceTransfer>[1]): Tensor[] =>
    [0, 1].map(() => new DeviceTransfer('bench', cargo).unpack());
  return {
    whole: {
      forward: () => attendTo(q, everything, needs),
      backward: (attended) => gradientsOf(q, everything, { ...attended, dOut }).dq,
    },
    split: {
      forward: () => merge(attendTo(q, first), attendTo(q, second), dtype, needs),
      backward(attended): Tensor {
        const remote = gradientsOf(q, second, { ...attended, dOut }, 1).dq;
        return addTerms(gradientsOf(q, first, { ...attended, dOut }, 0).dq, remote, dtype);
      },
    },
    routing: {
      forward: () => twice({ x: first.k, axis: 1, route: fetch }),
      backward: () => twice({ x: fetchedTerms, axis: 1, route: giveBack, dtype, kept: () => ownTerms }),
    },
  };
}
