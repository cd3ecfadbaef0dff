import { customGradientAsync, type FloatDType, type Tensor, WgopsError } from '@wgops/core';
import { checkBoolean, checkOptions } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { checkCall } from '../attention/arguments.js';
import { flashmaskBackward } from '../attention/backward.js';
import { flashmaskForward, needsOutLow } from '../attention/forward.js';
import { checkPlanes } from '../attention/hiding.js';
import type { AttentionOptions, AttentionResult } from '../attention/options.js';
import { checkWindow } from '../plan/prepare.js';
import { formOf, type Terms } from './agreement.js';
import { checked, deliver, gradientTerms } from './collective.js';
import { checkBlocks, localMask } from './local-mask.js';
import { checkPlan, type RankOptions, shareOf, sumRoute } from './routes.js';
import type { Cargo } from './transfer.js';

/** Options of {@link contextParallelAttention}. The mask is the plan's, and all else goes by positions in the whole sequence. All ranks must pass the same values. */
export interface ContextParallelOptions
  extends RankOptions,
    Pick<
      AttentionOptions,
      'windowSize' | 'blockMask' | 'scale' | 'softcap' | 'alibiSlopes' | 'sink' | 'dropout' | 'seed' | 'variant'
    > {
  /** Gives `{ out, lse }` in place of `out`. Both have gradients. */
  readonly returnLse?: boolean;
}

const NAME = 'contextParallelAttention';
const OPTIONS = [
  'plan',
  'communicator',
  'windowSize',
  'blockMask',
  'scale',
  'softcap',
  'alibiSlopes',
  'sink',
  'dropout',
  'seed',
  'variant',
  'returnLse',
];

type Float = Tensor<FloatDType>;
type Settings = Pick<AttentionOptions, 'sink' | 'alibiSlopes' | 'blockMask'>;
type Operands = Settings & { readonly q: Float; readonly k: Float; readonly v: Float };
type Result = { readonly out: Float; readonly lse: Tensor<'f32'> };
type Saved = Operands & Result & { readonly outLow: Tensor<'bf16'> | undefined };

/** Checks this rank's arguments, and gives what the others' must have in common with them. */
function check({ q, k, v, sink, alibiSlopes, blockMask }: Operands, options: ContextParallelOptions): Terms {
  checkOptions(NAME, options, OPTIONS);
  checkPlan(NAME, options);
  const { plan, communicator, returnLse = false, dropout = 0, seed, variant } = options;
  checkBoolean(NAME, 'returnLse', returnLse);
  const { context, dimensions, attributes } = checkCall(NAME, { q, k, v }, { ...options, blockMask: undefined });
  const rows = shareOf(plan, communicator.rank).positions.length;
  for (const [name, operand] of Object.entries({ q, k })) {
    checkTensor(NAME, `${name} on rank ${communicator.rank}`, operand, { shape: operand.shape.with(1, rows) });
  }
  checkPlanes(NAME, "the plan's mask", plan.mask.shape, dimensions);
  if (blockMask !== undefined) checkBlocks(NAME, context, blockMask, plan, dimensions);
  const window = checkWindow(NAME, options.windowSize);
  return {
    'the call': NAME,
    'the plan': plan.digest,
    q: formOf(q, 1),
    k: formOf(k, 1),
    v: formOf(v, 1),
    sink: sink?.toString(),
    windowSize: window && `[${window.left}, ${window.right}]`,
    blockMask: blockMask?.toString(),
    scale: attributes.scale,
    softcap: attributes.softcap,
    alibiSlopes: alibiSlopes?.toString(),
    dropout,
    seed: dropout > 0 ? seed : undefined,
    variant,
    returnLse,
  };
}

async function noSecondOrder(): Promise<never> {
  throw new WgopsError('NO_GRADIENT', NAME, 'it has no second-order gradient');
}

function attend(operands: Operands, options: ContextParallelOptions, terms: Terms): Promise<Result> {
  const { plan, communicator, windowSize, scale, softcap, dropout, seed, variant } = options;
  const { context, dtype } = operands.q;
  const { fetch } = shareOf(plan, communicator.rank);
  const call = { operator: NAME, communicator, context };
  const hasOutLow = needsOutLow(operands);
  const backwardTerms = gradientTerms(NAME, communicator);
  const localOptions = ({ sink, alibiSlopes, blockMask }: Settings): AttentionOptions => {
    const mask = localMask(NAME, context, { plan, communicator, windowSize, blockMask });
    return { mask, scale, softcap, alibiSlopes, sink, dropout, seed, variant };
  };

  function forward({ q, k, v, ...settings }: Operands): Promise<{ output: Result; saved: Saved }> {
    return context.scopeAsync(async (scope) => {
      const load = (): Cargo[] => [k, v].map((x) => ({ x, axis: 1, route: fetch }));
      const [keys, values] = scope.add(await deliver({ ...call, terms }, load)) as Float[];
      return scope.run(() => {
        const outLow = hasOutLow ? context.zeros(q.shape.with(3, v.shape[3]), 'bf16') : undefined;
        const output = flashmaskForward(q, keys, values, { ...localOptions(settings), out: { outLow } });
        return { output, saved: { q, k: keys, v: values, ...settings, outLow, ...output } };
      });
    });
  }

  function gradients(
    cotangent: Result,
    { sink, alibiSlopes, blockMask, ...saved }: Saved,
  ): Promise<{ output: [Operands] }> {
    const settings = { sink, alibiSlopes, blockMask };
    // This rank's terms of sums over ranks stay f32, so that each sum is rounded once, by its owner.
    const partial = (like: Tensor): Tensor<'f32'> => context.zeros(like.shape);
    return context.scopeAsync(async (scope) => {
      let dq!: Float;
      const load = (): Cargo[] => {
        const out = { dk: partial(saved.k), dv: partial(saved.v), ...(sink && { dSink: partial(sink) }) };
        const tensors = { ...saved, dOut: cotangent.out, dLse: cotangent.lse };
        dq = scope.add(flashmaskBackward(tensors, { ...localOptions(settings), out }).dq);
        const cargo: Cargo[] = [out.dk, out.dv].map((x) => ({ x, axis: 1, route: fetch.reversed, dtype }));
        if (!sink || !out.dSink) return cargo;
        return [...cargo, { x: out.dSink, axis: 0, route: sumRoute(communicator, sink.size), dtype: sink.dtype }];
      };
      const [dk, dv, dSink] = (await deliver({ ...call, terms: backwardTerms }, load)) as Float[];
      return { output: [{ q: dq, k: dk, v: dv, sink: dSink }] };
    });
  }

  // An outer trace would refuse the writes to the partial sums, so it must see the gradient as one opaque step.
  const backward = customGradientAsync({ name: NAME, forward: gradients, backward: noSecondOrder });
  return customGradientAsync({ name: NAME, forward, backward })(operands);
}

/**
 * This rank's rows of attention over the whole of `plan.mask`. Every rank must call it, and it is differentiable with
 * `vjpAsync`. The gradients of `k`, `v` and `sink` come back summed over all ranks.
 *
 * It rejects on every rank, before any data moves, if the ranks disagree or one has a bad argument. It rejects on
 * this rank alone, with `OVERWRITTEN`, if an input is written to before it resolves.
 *
 * @param q `[B, rows, Hq, D]`, where the rows are the tokens `plan.positions(rank)`.
 * @param k `[B, rows, Hkv, D]`, for the same tokens.
 * @param v `[B, rows, Hkv, Dv]`, for the same tokens.
 * @returns `[B, rows, Hq, Dv]`.
 */
export function contextParallelAttention<D extends FloatDType>(
  q: Tensor<D>,
  k: Tensor<NoInfer<D>>,
  v: Tensor<NoInfer<D>>,
  options: ContextParallelOptions & { readonly returnLse?: false },
): Promise<Tensor<D, 4>>;
/** The same, with the log-sum-exp of each of this rank's rows. */
export function contextParallelAttention<D extends FloatDType>(
  q: Tensor<D>,
  k: Tensor<NoInfer<D>>,
  v: Tensor<NoInfer<D>>,
  options: ContextParallelOptions & { readonly returnLse: true },
): Promise<AttentionResult<D>>;
/** The same, where `returnLse` is known only at run time. */
export function contextParallelAttention<D extends FloatDType>(
  q: Tensor<D>,
  k: Tensor<NoInfer<D>>,
  v: Tensor<NoInfer<D>>,
  options: ContextParallelOptions,
): Promise<Tensor<D, 4> | AttentionResult<D>>;
export async function contextParallelAttention(
  q: Float,
  k: Float,
  v: Float,
  options: ContextParallelOptions,
): Promise<Float | Result> {
  const operands = { q, k, v, sink: options?.sink, alibiSlopes: options?.alibiSlopes, blockMask: options?.blockMask };
  const returnLse = options?.returnLse;
  const result = await checked(
    NAME,
    options?.communicator,
    () => check(operands, options),
    (terms) => attend(operands, options, terms),
  );
  if (returnLse) return result;
  result.lse.dispose();
  return result.out;
}
