// A run has two phases. First every side compiles and is checked, all at once. Then each is timed alone, with no pause
// in which the GPU would cool, and no compiler to disturb the host.
import { type BackendName, OUR_SIDES } from './backends.js';
import { Absent, type Case, type Side } from './case.js';
import type { Facts, Figures, Outcome, Row } from './results.js';
import type { Rig } from './rig.js';

/** Of a time limit, so that some is left in which to time what is ready. */
const CHECKING_SHARE = 0.4;
const MESSAGE_LENGTH = 2000;

export interface RunOptions {
  /** No row starts later than this, by `performance.now()`. */
  readonly deadline: number;
  log(line: string): void;
  /** Called for each case that has ended, well or not. */
  record(row: Omit<Row, 'run'>): void;
}

function outcomeOf(error: unknown): Outcome {
  const message = (error instanceof Error ? error.message : `${error}`).slice(-MESSAGE_LENGTH) || 'no reason was given';
  return error instanceof Absent ? { absent: message } : { failed: message };
}

const rounded = (value: number, digits: number): number =>
  Number.isInteger(value) ? value : Number(value.toPrecision(digits));

/** Our side of a case, reached through a process of `backend`. A layer's or a section's rows share their shaders. */
function onDevice(name: string, backend: BackendName, hasCheck: boolean): Side {
  const group = name.split('/', name.startsWith('attention/') ? 3 : 1).join('/');
  return {
    check: hasCheck ? (rig) => rig.onDevice(backend, group, 'ours.check', { name, quick: rig.quick }) : undefined,
    async time(rig): Promise<Figures> {
      const args = { name, quick: rig.quick, lastBusy: rig.pacer.lastBusy };
      const figures = await rig.onDevice<Figures>(backend, group, 'ours.time', args);
      rig.pacer.lastBusy = Date.now();
      return figures;
    },
  };
}

/** The sides of a case that run on these back ends, by name. */
export function sidesOf({ name, sides }: Case, backends: readonly BackendName[]): [string, Side][] {
  return Object.entries(sides).flatMap(([library, side]): [string, Side][] => {
    if (side.backend && !backends.includes(side.backend)) return [];
    if (!('isOnDevice' in side)) return [[library, side]];
    const own = side.backend ? [side.backend] : backends;
    return own.map((backend) => [OUR_SIDES[backend], onDevice(name, backend, side.check !== undefined)]);
  });
}

async function check(rig: Rig, side: Side): Promise<Outcome> {
  if (!side.check) return {};
  const { error, tolerance } = await side.check(rig);
  const accuracy = { ...(Number.isFinite(error) && { error: rounded(error, 2) }), tolerance };
  if (error <= tolerance) return accuracy;
  return { ...accuracy, failed: `the relative error is ${error.toExponential(1)}, where ${tolerance} is allowed` };
}

/** A side that ran is timed even if its result is wrong, which helps to find out why. */
async function time(rig: Rig, side: Side, checked: Outcome): Promise<Outcome> {
  if (checked.absent || (checked.failed && checked.tolerance === undefined)) return checked;
  try {
    const figures = Object.entries(await side.time(rig));
    const bad = figures.find(([, value]) => !Number.isFinite(value));
    if (bad) throw new Error(`${bad[0]} is ${bad[1]}`);
    return { figures: Object.fromEntries(figures.map(([name, value]) => [name, rounded(value, 6)])), ...checked };
  } catch (error) {
    return { ...checked, ...outcomeOf(error) };
  }
}

function summaryOf([name, { figures = {}, failed, absent }]: [string, Outcome]): string {
  if (failed) return `${name} FAILED: ${failed}`;
  const values = Object.values(figures).map((value) => rounded(value, 3));
  return `${name} ${absent ? 'is absent' : values.join(' ')}`;
}

/** Checks a case. Gives the function that times it. */
async function prepare(rig: Rig, one: Case, { log, record }: RunOptions): Promise<() => Promise<void>> {
  const sides = sidesOf(one, rig.backends);
  const checked = await Promise.all(sides.map(([, side]) => check(rig, side).catch(outcomeOf)));
  let facts: Facts = {};
  try {
    facts = one.facts();
  } catch (error) {
    checked.fill(outcomeOf(error));
  }
  const failures = sides.flatMap(([library], at) => (checked[at].failed ? summaryOf([library, checked[at]]) : []));
  if (sides.some(([, side]) => side.check)) log(`${one.name}: ${failures.join('; ') || 'checked'}`);
  return async () => {
    const outcomes: [string, Outcome][] = [];
    for (const [at, [library, side]] of sides.entries()) outcomes.push([library, await time(rig, side, checked[at])]);
    log(`${one.name}: ${outcomes.map(summaryOf).join('; ')}`);
    record({ name: one.name, facts, sides: Object.fromEntries(outcomes) });
  };
}

/** Runs the cases in order. One that fails is recorded as that, and the rest go on. Gives those it had no time for. */
export async function runCases(rig: Rig, cases: readonly Case[], options: RunOptions): Promise<Case[]> {
  const checkingMs = CHECKING_SHARE * (options.deadline - performance.now());
  const timer = Number.isFinite(checkingMs) ? setTimeout(() => rig.interrupt(), Math.max(checkingMs, 0)) : undefined;
  const timings = await Promise.all(cases.map((one) => prepare(rig, one, options)));
  clearTimeout(timer);

  const left: Case[] = [];
  const inTime = async (at: number): Promise<void> => {
    if (performance.now() > options.deadline) left.push(cases[at]);
    else await timings[at]();
  };
  const onHost: Promise<void>[] = [];
  for (const [at, { isOnHost }] of cases.entries()) {
    if (isOnHost) onHost.push(inTime(at));
    else await inTime(at);
  }
  await Promise.all(onHost);
  return left;
}
