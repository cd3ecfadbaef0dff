import { customGradientAsync, type DType, type Tensor } from '@wgops/core';
import { checkInteger, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { formOf, type Terms } from './agreement.js';
import { checked, deliver, gradientTerms } from './collective.js';
import type { Communicator } from './communicator.js';
import type { Route } from './route.js';
import { balancingRoute, checkPlan, type RankOptions } from './routes.js';

/** Options of {@link toBalanced} and {@link toContiguous}. */
export interface LayoutOptions extends RankOptions {
  /** The axis of the tokens; 1 by default. A negative one counts from the end. */
  readonly axis?: number;
}

interface Move {
  readonly operator: string;
  readonly communicator: Communicator;
  readonly route: Route;
  readonly axis: number;
  readonly terms: Terms;
}

/** The gradient is another move, so there are gradients of every order. */
function move(x: Tensor, how: Move): Promise<Tensor> {
  const { operator, communicator, route, axis } = how;
  const back = gradientTerms(operator, communicator);
  return customGradientAsync<[Tensor], Tensor>({
    name: operator,
    async forward(x) {
      const [output] = await deliver({ ...how, context: x.context }, () => [{ x, axis, route }]);
      return { output };
    },
    backward: async (cotangent) => [await move(cotangent, { ...how, route: route.reversed, terms: back })],
  })(x);
}

function changeLayout(operator: 'toBalanced' | 'toContiguous', x: Tensor, options: LayoutOptions): Promise<Tensor> {
  const check = (): Move => {
    checkOptions(operator, options, ['plan', 'communicator', 'axis']);
    checkPlan(operator, options);
    checkTensor(operator, 'x', x);
    const { plan, communicator, axis: given = 1 } = options;
    checkInteger(operator, 'axis', given, -x.shape.length, x.shape.length - 1);
    const axis = given < 0 ? given + x.shape.length : given;
    const balancing = balancingRoute(plan, communicator.rank);
    const route = operator === 'toBalanced' ? balancing : balancing.reversed;
    checkTensor(operator, `x on rank ${communicator.rank}`, x, { shape: x.shape.with(axis, route.input.rows) });
    const terms = { 'the call': operator, 'the plan': plan.digest, x: formOf(x, axis) };
    return { operator, communicator, route, axis, terms };
  };
  return checked(operator, options?.communicator, check, (how) => move(x, how));
}

/**
 * Trades contiguous shards for the plan's: the result has the tokens `plan.positions(rank)`. With `S` tokens on `P`
 * ranks, rank 0 passes the first shard, and a shard has `⌊S / P⌋` tokens, or one more on the first `S mod P` ranks.
 * Every rank must call it. It takes any dtype, and is differentiable with `vjpAsync`.
 */
export function toBalanced<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: LayoutOptions,
): Promise<Tensor<D, R>> {
  return changeLayout('toBalanced', x, options) as Promise<Tensor<D, R>>;
}

/** The inverse of {@link toBalanced}: trades the plan's shards for contiguous ones. */
export function toContiguous<D extends DType, R extends number>(
  x: Tensor<D, R>,
  options: LayoutOptions,
): Promise<Tensor<D, R>> {
  return changeLayout('toContiguous', x, options) as Promise<Tensor<D, R>>;
}
