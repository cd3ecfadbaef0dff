import type { DType, Tensor } from '@wgops/core';
import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { chunkCount, isPartition } from '../chunks.js';
import { Plan } from '../plan.js';
import { shardName } from './geometry.js';
import { type Placement, runUnshard, shardOperator, shardShape } from './operators.js';

/** Where tokens go. A {@link Plan} is one, and so is its saved form. */
export interface ShardLayout {
  /** The number of tokens. */
  readonly length: number;
  /** Tokens in a chunk. */
  readonly chunkSize: number;
  /** Each rank's chunk ids, ascending. Every chunk is in exactly one. */
  readonly buckets: readonly (readonly number[])[];
}

/** Options of {@link shard} and {@link unshard}. */
export interface ShardOptions<D extends DType = DType> {
  /** The axis of the tokens: 1 by default, as in `[batch, tokens, …]`. A negative one counts from the last. */
  readonly axis?: number;
  /** The tensor to write the result to. */
  readonly out?: Tensor<D>;
}

function placementOf(operator: string, layout: ShardLayout, options: ShardOptions, { shape }: Tensor): Placement {
  checkOptions(operator, options, ['axis', 'out']);
  const { axis = 1 } = options;
  if (shape.length === 0)
    throw argumentError('INVALID_SHAPE', operator, 'the shape', 'one with an axis of tokens', shape);
  checkInteger(operator, 'axis', axis, -shape.length, shape.length - 1);
  if (layout?.buckets === undefined) throw argumentError('INVALID_ARGUMENT', operator, 'plan', 'a Plan', layout);
  const placement = { length: layout.length, chunkSize: layout.chunkSize, axis: (axis + shape.length) % shape.length };
  if (layout instanceof Plan) return { ...placement, buckets: layout.buckets };

  const { buckets } = layout;
  checkInteger(operator, 'plan.length', layout.length, 0);
  checkInteger(operator, 'plan.chunkSize', layout.chunkSize, 1);
  if (!isPartition(buckets, chunkCount(layout))) {
    const expected = `ascending lists that hold each of the ${chunkCount(layout)} chunks once`;
    throw argumentError('INVALID_ARGUMENT', operator, 'plan.buckets', expected, buckets);
  }
  // A pullback keeps the placement, so it must not share the caller's arrays.
  return { ...placement, buckets: buckets.map((bucket) => [...bucket]) };
}

/**
 * The tokens of `x` that `rank` holds, in the order of `plan.positions(rank)`. Any dtype; gradients of every order.
 *
 * @example
 * ```ts
 * const plan = planBalance(masks.causal(8), { ranks: 2, chunkSize: 2, solver: 'headTail' });
 * const x = ctx.tensor([0, 1, 2, 3, 4, 5, 6, 7], [1, 8]);
 * console.log(await shard(x, plan, 0).read()); // [0, 1, 6, 7]
 * ```
 */
export function shard<D extends DType, R extends number>(
  x: Tensor<D, R>,
  plan: ShardLayout,
  rank: number,
  options: ShardOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  checkTensor('shard', 'x', x);
  const { context, dtype } = x;
  const placement = placementOf('shard', plan, options, x);
  checkInteger('shard', 'rank', rank, 0, placement.buckets.length - 1);
  checkTensor('shard', 'x', x, { shape: x.shape.with(placement.axis, placement.length) });
  const shape = shardShape(x.shape, placement, rank);
  if (options.out !== undefined) checkTensor('shard', 'out', options.out, { context, shape, dtypes: [dtype] });
  const name = shardName(rank);
  return shardOperator.run(context, {
    dtype,
    inputs: { x },
    outputs: { [name]: { shape, dtype } },
    into: { [name]: options.out },
    attributes: placement,
  })[name] as Tensor<D, R>;
}

/**
 * The whole sequence in its own order, from every rank's shard. Any dtype; gradients of every order.
 *
 * @example
 * ```ts
 * const plan = planBalance(masks.causal(8), { ranks: 2, chunkSize: 2, solver: 'headTail' });
 * const x = ctx.tensor([0, 1, 2, 3, 4, 5, 6, 7], [1, 8]);
 * const shards = [0, 1].map((rank) => shard(x, plan, rank));
 * console.log(await unshard(shards, plan).read()); // [0, 1, 2, 3, 4, 5, 6, 7]
 * ```
 */
export function unshard<D extends DType, R extends number>(
  shards: readonly Tensor<D, R>[],
  plan: ShardLayout,
  options: ShardOptions<NoInfer<D>> = {},
): Tensor<D, R> {
  if (!Array.isArray(shards))
    throw argumentError('INVALID_ARGUMENT', 'unshard', 'shards', 'an array of tensors', shards);
  const first: unknown = shards[0];
  checkTensor('unshard', shardName(0), first);
  const { context, dtype, shape } = first;
  const placement = placementOf('unshard', plan, options, first);
  const ranks = placement.buckets.length;
  if (shards.length !== ranks) {
    throw argumentError('INVALID_ARGUMENT', 'unshard', 'shards.length', `${ranks}, one for each rank`, shards.length);
  }
  const inputs: Record<string, Tensor> = {};
  for (const [rank, each] of shards.entries()) {
    checkTensor('unshard', shardName(rank), each, {
      context,
      dtypes: [dtype],
      shape: shardShape(shape, placement, rank),
    });
    inputs[shardName(rank)] = each;
  }
  const spec = { shape: shape.with(placement.axis, placement.length), dtype };
  return runUnshard(inputs, spec, placement, { out: options.out }) as Tensor<D, R>;
}
