import { type Context, customGradientAsync, type FloatDType, type Tensor, WgopsError } from '@wgops/core';
import { checkBoolean, checkOptions, isTraced } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { checkCall } from '../attention/arguments.js';
import { type AttentionOperand, needsOutLow } from '../attention/forward.js';
import { checkPlanes } from '../attention/hiding.js';
import { canAttendInParts } from '../attention/operators.js';
import type { AttentionOptions, AttentionResult } from '../attention/options.js';
import { checkWindow } from '../plan/prepare.js';
import { formOf, type Terms } from './agreement.js';
import { checked, deliver, gradientTerms } from './collective.js';
import { checkBlocks, localMask } from './local-mask.js';
import { type Attended, addTerms, attendTo, gradientsOf, merge, type Part } from './parts.js';
import { checkPlan, type Keys, type RankOptions, type Share, shareOf, sumRoute } from './routes.js';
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
  /**
   * Whether a rank attends to its own keys while the others' travel, as it does by default. That holds an f32 tensor of
   * the shape of `out` until the backward.
   */
  readonly overlap?: boolean;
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
  'overlap',
];

type Float = Tensor<FloatDType>;
type Settings = Pick<AttentionOptions, 'sink' | 'alibiSlopes' | 'blockMask'>;
type Operands = Settings & { readonly q: Float; readonly k: Float; readonly v: Float };
type Result = { readonly out: Float; readonly lse: Tensor<'f32'> };
/** `k` and `v` are the rank's own, if it attended to those apart. */
type Saved = Settings & Partial<Operands> & { q: Float; fetched: Tensor[]; attended: Attended };

function shareFor(context: Context, { plan, communicator, overlap = true }: ContextParallelOptions): Share {
  return shareOf(plan, communicator.rank, overlap && canAttendInParts(context));
}

/** Checks this rank's arguments, and gives what the others' must have in common with them. */
function check({ q, k, v, sink, alibiSlopes, blockMask }: Operands, options: ContextParallelOptions): Terms {
  checkOptions(NAME, options, OPTIONS);
  checkPlan(NAME, options);
  const { plan, communicator, returnLse = false, overlap = true, dropout = 0, seed, variant } = options;
  checkBoolean(NAME, 'returnLse', returnLse);
  checkBoolean(NAME, 'overlap', overlap);
  const { context, dimensions, attributes } = checkCall(NAME, { q, k, v }, { ...options, blockMask: undefined });
  const rows = shareFor(context, options).fetched.positions.length;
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
  const { communicator, windowSize, scale, softcap, dropout, seed, variant } = options;
  const { context, dtype } = operands.q;
  const { own, fetched, fetch, giveBack } = shareFor(context, options);
  const call = { operator: NAME, communicator, context };
  const needs = { outLow: needsOutLow(operands), gradient: Object.values(operands).some((x) => x && isTraced(x)) };
  const backwardTerms = gradientTerms(NAME, communicator);

  // The sink goes with the fetched keys, whose gradients are the first to be computed and sent.
  const partOf = (keys: Keys, [k, v]: readonly Tensor[], { sink, alibiSlopes, blockMask }: Settings): Part => {
    const mask = localMask(NAME, context, keys, { windowSize, blockMask });
    const common = { mask, scale, softcap, alibiSlopes, dropout, seed, variant };
    return { k, v, options: keys === fetched ? { ...common, sink } : common };
  };

  function forward({ q, k, v, ...settings }: Operands): Promise<{ output: Result; saved: Saved }> {
    return context.scopeAsync(async (scope) => {
      let first: Attended | undefined;
      const load = (): Cargo[] => [k, v].map((x) => ({ x, axis: 1, route: fetch }));
      const meanwhile = (): void => {
        first = own && scope.add(attendTo(q, partOf(own, [k, v], settings)));
      };
      const arrived = scope.add(await deliver({ ...call, terms }, load, meanwhile));
      return scope.run(() => {
        const part = partOf(fetched, arrived, settings);
        const attended = first ? merge(first, attendTo(q, part), dtype, needs) : attendTo(q, part, needs);
        const output = { out: attended.out, lse: attended.lse } as Result;
        return { output, saved: { q, ...(own && { k, v }), fetched: arrived, ...settings, attended } };
      });
    });
  }

  function gradients(cotangent: Result, saved: Saved): Promise<{ output: [Operands] }> {
    const { q, k, v, sink } = saved;
    const results = { ...saved.attended, dOut: cotangent.out, dLse: cotangent.lse };
    return context.scopeAsync(async (scope) => {
      let dq!: Tensor;
      let kept: Tensor[] | undefined;
      const load = (): Cargo[] => {
        const terms = gradientsOf(q, partOf(fetched, saved.fetched, saved), results, own && 1);
        dq = scope.add(terms.dq);
        const cargo = [terms.dk, terms.dv].map(
          (x, at): Cargo => ({ x, axis: 1, route: giveBack, dtype, kept: () => kept?.[at] ?? x }),
        );
        if (!sink || !terms.dSink) return cargo;
        return [...cargo, { x: terms.dSink, axis: 0, route: sumRoute(communicator, sink.size), dtype: sink.dtype }];
      };
      const meanwhile = (): void => {
        if (!(own && k && v)) return;
        const terms = gradientsOf(q, partOf(own, [k, v], saved), results, 0);
        [dq, kept] = [scope.add(addTerms(terms.dq, dq, dtype)), [terms.dk, terms.dv]];
      };
      const [dk, dv, dSink] = (await deliver({ ...call, terms: backwardTerms }, load, meanwhile)) as Float[];
      return { output: [{ q: dq as Float, k: dk, v: dv, sink: dSink }] };
    });
  }

  // An outer trace must see the gradient as one opaque step.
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
export function contextParallelAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options: ContextParallelOptions & { readonly returnLse?: false },
): Promise<Tensor<D, 4>>;
/** The same, with the log-sum-exp of each of this rank's rows. */
export function contextParallelAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
  options: ContextParallelOptions & { readonly returnLse: true },
): Promise<AttentionResult<D>>;
/** The same, where `returnLse` is known only at run time. */
export function contextParallelAttention<
  D extends FloatDType,
  Q extends number = number,
  K extends number = number,
  V extends number = number,
>(
  q: AttentionOperand<D, Q>,
  k: AttentionOperand<NoInfer<D>, K>,
  v: AttentionOperand<NoInfer<D>, V>,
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
