// A run has two phases. First every side compiles and is checked, all at once. Then each is timed alone, with no pause
// in which the GPU would cool, and no compiler to disturb the host.
import { Absent, type Case, type Side } from './case.js';
import type { Facts, Outcome, Row } from './results.js';
import type { Rig } from './rig.js';

/** Of a time limit, so that some is left in which to time what is ready. */
const CHECKING_SHARE = 0.4;
const MESSAGE_LENGTH = 2000;

export interface RunOptions {
  /** No side starts later than this, by `performance.now()`. */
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

async function check(rig: Rig, side: Side): Promise<Outcome> {
  if (!side.check) return {};
  const { error, tolerance } = await side.check(rig);
  const accuracy = { ...(Number.isFinite(error) && { error: rounded(error, 2) }), tolerance };
  if (error <= tolerance) return accuracy;
  return { ...accuracy, failed: `the relative error is ${error.toExponential(1)}, where ${tolerance} is allowed` };
}

/** A side that ran is timed even if its result is wrong, which helps to find out why. */
async function time(rig: Rig, side: Side, checked: Outcome): Promise<Outcome> {
  if (side.check && checked.tolerance === undefined) return checked;
  try {
    const figures = Object.entries(await side.time(rig));
    const bad = figures.find(([, value]) => !Number.isFinite(value));
    if (bad) throw new Error(`${bad[0]} is ${bad[1]}`);
    return { figures: Object.fromEntries(figures.map(([name, value]) => [name, rounded(value, 5)])), ...checked };
  } catch (error) {
    return { ...checked, ...outcomeOf(error) };
  }
}

function summaryOf([name, { figures = {}, failed, absent }]: [string, Outcome]): string {
  if (failed) return `${name} FAILED: ${failed}`;
  const values = Object.values(figures).map((value) => rounded(value, 3));
  return `${name} ${absent ? 'is absent' : values.join(' ')}`;
}

async function checkCase(rig: Rig, { name, sides }: Case, log: RunOptions['log']): Promise<Outcome[]> {
  const outcomes = await Promise.all(Object.values(sides).map((side) => check(rig, side).catch(outcomeOf)));
  const failures = Object.keys(sides).flatMap((side, at) =>
    outcomes[at].failed ? summaryOf([side, outcomes[at]]) : [],
  );
  if (Object.values(sides).some((side) => side.check)) log(`${name}: ${failures.join('; ') || 'checked'}`);
  return outcomes;
}

async function timeCase(rig: Rig, one: Case, checked: readonly Outcome[], { log, record }: RunOptions): Promise<void> {
  const sides: Record<string, Outcome> = {};
  let facts: Facts = {};
  try {
    facts = one.facts();
    for (const [at, [name, side]] of Object.entries(one.sides).entries())
      sides[name] = await time(rig, side, checked[at]);
  } catch (error) {
    sides.wgops = outcomeOf(error);
  }
  log(`${one.name}: ${Object.entries(sides).map(summaryOf).join('; ')}`);
  record({ name: one.name, facts, sides });
}

/** Runs the cases in order. One that fails is recorded as that, and the rest go on. Gives those it had no time for. */
export async function runCases(rig: Rig, cases: readonly Case[], options: RunOptions): Promise<Case[]> {
  const start = performance.now();
  rig.deadline = start + CHECKING_SHARE * (options.deadline - start);
  const checked = await Promise.all(cases.map((one) => checkCase(rig, one, options.log)));

  rig.deadline = Number.POSITIVE_INFINITY;
  const left: Case[] = [];
  const inTime = async (at: number): Promise<void> => {
    if (performance.now() > options.deadline) left.push(cases[at]);
    else await timeCase(rig, cases[at], checked[at], options);
  };
  let host = Promise.resolve();
  for (const [at, { isOnHost }] of cases.entries()) {
    if (isOnHost) host = host.then(() => inTime(at));
    else await inTime(at);
  }
  await host;
  return left;
}
