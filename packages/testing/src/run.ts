import { type Context, type DType, Tensor } from '@wgops/core';
import { compare } from './compare.js';
import { heldBytes } from './inspect.js';
import type { Case, Expected, Results, Suite, Trial } from './suite.js';
import type { Target } from './targets.js';

/** How one case went on one target and variant. */
export interface Outcome {
  /** The target and the variant, as in `webgpu/matrix`. */
  readonly where: string;
  readonly dtype: DType;
  /** The largest relative error among its results. */
  readonly error: number;
  /** Empty if it passed. */
  readonly problems: readonly string[];
}

type Judgement = Pick<Outcome, 'error' | 'problems'>;

/** The variants that `context` can run for a case's key. */
function variantsFor({ operator }: Suite, { dtype, layout = 'dense', backends }: Case, context: Context): string[] {
  if (backends && !backends.includes(context.backend)) return [];
  return operator
    .kernelsFor(context)
    .filter((kernel) => kernel.dtypes.includes(dtype))
    .filter((kernel) => (kernel.layout ?? 'dense') === layout && kernel.obstacle?.(context) === undefined)
    .map((kernel) => kernel.variant);
}

async function judge(name: string, result: Results[string], expected: Expected): Promise<Judgement> {
  if (result === undefined) return failure(`${name} is missing`);
  if (result instanceof Tensor) {
    const wanted = `${expected.dtype ?? result.dtype}[${(expected.shape ?? result.shape).join(', ')}]`;
    if (String(result) !== wanted) return failure(`${name} is ${result}, not ${wanted}`);
  }
  const { error, problem } = compare(result instanceof Tensor ? await result.read() : result, expected);
  return { error, problems: problem ? [`${name} ${problem}`] : [] };
}

function failure(problem: unknown): Judgement {
  return { error: 0, problems: [String(problem)] };
}

async function runTrial(trial: Trial, context: Context, variant: string): Promise<Judgement> {
  const before = heldBytes(context);
  const scope = context.createScope();
  const judgements: Judgement[] = [];
  try {
    // Boxed, because a scope refuses a promise.
    const [pending] = scope.run(() => [trial.run(context, variant)]);
    const results = scope.add(await pending);
    const answers = Object.entries(trial.expected);
    if (answers.length === 0) judgements.push(failure('the case expects nothing'));
    judgements.push(...(await Promise.all(answers.map(([name, expected]) => judge(name, results[name], expected)))));
  } catch (error) {
    judgements.push(failure(error));
  }
  scope.dispose();
  await context.sync().catch((error) => judgements.push(failure(error)));
  const leaked = heldBytes(context) - before;
  if (leaked !== 0) judgements.push(failure(`${leaked} bytes leaked`));
  return {
    error: Math.max(...judgements.map(({ error }) => error)),
    problems: [...new Set(judgements.flatMap(({ problems }) => problems))],
  };
}

/** Which variants to run. */
export interface RunOptions {
  /** Only this one. */
  readonly variant?: string;
}

/** Whether a context is on a WebGPU driver that runs on the processor. */
export function isSoftware(context: Context): boolean {
  if (context.backend !== 'webgpu') return false;
  const { isFallbackAdapter, architecture } = context.device.adapterInfo;
  return isFallbackAdapter || architecture === 'software';
}

/** Runs a case on every target and variant that has its key. */
export async function runCase(
  suite: Suite,
  testCase: Case,
  targets: readonly Target[],
  options: RunOptions = {},
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  let trial: Trial | undefined;
  for (const { name, context } of targets) {
    for (const variant of variantsFor(suite, testCase, context)) {
      if (variant !== (options.variant ?? variant)) continue;
      trial ??= suite.prepare(testCase);
      outcomes.push({
        where: `${name}/${variant}`,
        dtype: testCase.dtype,
        ...(await runTrial(trial, context, variant)),
      });
    }
  }
  return outcomes;
}
