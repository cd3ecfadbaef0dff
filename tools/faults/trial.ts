// One random call of an operator, on a device and on the CPU back end.
import { type Context, createContext, type DType } from '@wgops/core';
import { compare, isFloat } from '@wgops/testing';
import { type Draw, format, hasGradient, isRecord, mapPlanned, type PlannedCall, tensorsIn } from '@wgops/testing/fuzz';
import { drawFor, type Entry } from './entries.js';
import { type Observation, observe, type Reading } from './observe.js';
import { spoil } from './spoil.js';

/** These look for wrong answers. Accuracy is for the conformance cases, whose inputs are chosen to be well conditioned. */
const TOLERANCES: Partial<Record<DType, number>> = { f32: 1e-4, f16: 1e-2, bf16: 5e-2 };
/** Results are of order one, so one that is much smaller has cancelled, and is judged as if of this size. */
const LEAST_SCALE = 0.1;

/** The refusals that depend on the device. */
const DEVICE_LIMITS = ['TOO_LARGE'];

/** What a valid call may meet: an order of gradient that its operator lacks, or ids into an axis that came out empty. */
const EXCUSES = ['NO_GRADIENT', 'INDEX_OUT_OF_RANGE'];

/** These take another call's results on trust. Spoiling one of the two calls leaves them with no right answer. */
const TRUSTING = ['flashmask/flashmaskBackward'];

export interface TrialOptions {
  readonly seed: number;
  /** Picks a way to spoil the call. Without it, the call is valid. */
  readonly spoilage?: number;
  readonly isWide: boolean;
}

export interface TrialResult {
  /** The call, as text. */
  readonly title: string;
  /** The code of the error that it met, if any. */
  readonly code: string | undefined;
  readonly problems: readonly string[];
}

/** One wrong element is lost in the norm of a long tensor, so each is also held to a few times the tolerance. */
function outlier(actual: ArrayLike<number>, expected: ArrayLike<number>, tolerance: number): string | undefined {
  const values = Array.from(expected);
  const squares = values.reduce((sum, value) => sum + (Number.isFinite(value) ? value ** 2 : 0), 0);
  const scale = Math.max(LEAST_SCALE, Math.sqrt(squares / values.length));
  const at = values.findIndex((value, at) => Math.abs(actual[at] - value) > 4 * tolerance * (Math.abs(value) + scale));
  return at < 0 ? undefined : `has ${actual[at]} at ${at}, not ${values[at]}`;
}

function differences(actual: readonly Reading[], expected: readonly Reading[], tolerance: number): string[] {
  const forms = [actual, expected].map((readings) => readings.map(({ form }) => form).join(' '));
  if (forms[0] !== forms[1]) return [`it gave ${forms[0]}, and the CPU ${forms[1]}`];
  return expected.flatMap(({ form, dtype, shape, values }, at) => {
    const own = actual[at].values;
    if (typeof own === 'string' || typeof values === 'string') {
      return own === values ? [] : [`reading ${form} met a fault on only one back end`];
    }
    const floor = LEAST_SCALE * Math.sqrt(values.length);
    const allowed = isFloat(dtype) ? tolerance : 0;
    const problem = compare(own, { values, shape, floor, tolerance: allowed }).problem ?? outlier(own, values, allowed);
    return problem ? [`tensor ${at}, ${form}, ${problem}`] : [];
  });
}

function disagreements(actual: Observation, expected: Observation, hasAnswer: boolean): string[] {
  if (actual.error?.code !== expected.error?.code) return [`it met ${actual.error}, and the CPU ${expected.error}`];
  if (!hasAnswer) return [];
  const [own, theirs] = [actual, expected].map(({ results, inputs }) => [...results, ...inputs]);
  return differences(own, theirs, Math.max(0, ...theirs.map(({ dtype }) => TOLERANCES[dtype] ?? 0)));
}

/** Tries calls on one context, against a CPU context of its own. */
export class Judge {
  private readonly uncaptured: string[] = [];

  private constructor(
    private readonly context: Context,
    private readonly cpu: Context,
    private readonly foreign: Context,
  ) {
    if (context.backend !== 'webgpu') return;
    context.device.addEventListener('uncapturederror', ({ error }) => this.uncaptured.push(error.message));
  }

  static async open(context: Context): Promise<Judge> {
    return new Judge(context, await createContext({ backend: 'cpu' }), await createContext({ backend: 'cpu' }));
  }

  async try({ name, plan }: Entry, { seed, spoilage, isWide }: TrialOptions): Promise<TrialResult> {
    const isValid = spoilage === undefined;
    const draw = drawFor(`${name} ${seed}`, isWide);
    let planned = plan(draw);
    const order = isValid && hasGradient(planned) ? draw.pick(isWide ? [0, 0, 0, 1, 1, 2] : [0, 1]) : 0;
    if (order === 0 && draw.chance(0.4)) planned = await this.withOut(draw, planned);
    // A wrapped bool has no count of its true values on the host, which changes what an index accepts.
    planned = mapPlanned(planned, (tensor) =>
      tensor.dtype !== 'bool' && draw.chance(0.1) ? tensor.at('wrapped') : tensor,
    );
    if (!isValid) planned = spoil(drawFor(`${name} ${seed} ${spoilage}`, isWide), planned);

    const actual = await observe(this.context, this.foreign, planned, order);
    const problems = [...actual.problems, ...this.uncaptured.splice(0)];
    if (isValid && actual.error && !EXCUSES.includes(actual.error.code)) problems.push(`refused: ${actual.error}`);
    if (!DEVICE_LIMITS.includes(actual.error?.code ?? '')) {
      const expected = await observe(this.cpu, this.foreign, planned, order);
      problems.push(
        ...expected.problems.map((problem) => `on the CPU, ${problem}`),
        ...disagreements(actual, expected, isValid || !TRUSTING.includes(name)),
      );
    }
    return { title: `seed ${seed}, order ${order}: ${format(planned)}`, code: actual.error?.code, problems };
  }

  /** The call with `out`, which is one of its inputs where that fits. */
  private async withOut(draw: Draw, planned: PlannedCall): Promise<PlannedCall> {
    const options = planned.args.at(-1);
    if (!isRecord(options)) return planned;
    const [result] = (await observe(this.cpu, this.foreign, planned, 0)).results;
    if (!result) return planned;
    const fitting = tensorsIn(planned).filter(
      ({ dtype, shape }) => dtype === result.dtype && `${shape}` === `${result.shape}`,
    );
    const out = draw.pick([...fitting, draw.tensor(result.shape, result.dtype)]);
    const inPlace = planned.with(planned.args.with(-1, { ...options, out }));
    // Not every operator takes one tensor as `out`.
    return (await observe(this.cpu, this.foreign, inPlace, 0)).error?.code === 'INVALID_ARGUMENT' ? planned : inPlace;
  }
}
