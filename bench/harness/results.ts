// The file of results. It holds what was measured; rates, ratios and verdicts on targets are worked out from it.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';

const FORMAT = 'wgops-benchmark';
/** Version 2 added the sides whose names start with `cuda`, which a reader of version 1 would take for peers. */
const VERSION = 2;
const KNOWN_VERSIONS: readonly unknown[] = [1, 2];

export type Facts = Readonly<Record<string, string | number>>;
/** Times are in milliseconds, and sizes in bytes. */
export type Figures = Readonly<Record<string, number>>;

/** Where and when some rows were measured. */
export interface Run {
  readonly date: string;
  /** A smoke test has tiny sizes, and its timings mean nothing. */
  readonly smoke: boolean;
  readonly cpu: string;
  /** The adapter and its driver, unless the run needed none. */
  readonly gpu?: string;
  readonly driver?: string;
  /** By the name of the library. */
  readonly versions: Readonly<Record<string, string>>;
}

/** What became of one side of a case. The figures of a side that failed are not to be trusted. */
export interface Outcome {
  readonly figures?: Figures;
  readonly error?: number;
  readonly tolerance?: number;
  readonly failed?: string;
  readonly absent?: string;
}

export interface Row {
  readonly name: string;
  /** An index into `runs`. */
  readonly run: number;
  readonly facts: Facts;
  readonly sides: Readonly<Record<string, Outcome>>;
}

export interface Results {
  readonly runs: readonly Run[];
  readonly rows: readonly Row[];
}

export const NO_RESULTS: Results = { runs: [], rows: [] };

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isText = (value: unknown): boolean => typeof value === 'string';
const isRecordOf = (value: unknown, test: (member: unknown) => boolean): boolean =>
  isObject(value) && Object.values(value).every(test);

function isRun(run: unknown): boolean {
  if (!isObject(run)) return false;
  const { date, smoke, cpu, gpu = '', driver = '', versions } = run;
  return [date, cpu, gpu, driver].every(isText) && typeof smoke === 'boolean' && isRecordOf(versions, isText);
}

function isOutcome(outcome: unknown): boolean {
  if (!isObject(outcome)) return false;
  const { figures = {}, error = 0, tolerance = 0, failed = '', absent = '' } = outcome;
  return (
    isRecordOf(figures, Number.isFinite) && [error, tolerance].every(Number.isFinite) && [failed, absent].every(isText)
  );
}

function isRow(row: unknown, runs: readonly unknown[]): boolean {
  if (!isObject(row) || typeof row.run !== 'number' || runs[row.run] === undefined) return false;
  const isFact = (fact: unknown): boolean => isText(fact) || Number.isFinite(fact);
  return isText(row.name) && isRecordOf(row.facts, isFact) && isRecordOf(row.sides, isOutcome);
}

/** The results in the text of a file. */
export function parseResults(text: string): Results {
  const file: unknown = JSON.parse(text.replace(/^\uFEFF/, ''));
  if (!isObject(file) || file.format !== FORMAT) throw new Error(`its "format" is not "${FORMAT}"`);
  if (!KNOWN_VERSIONS.includes(file.version))
    throw new Error(
      `it has version ${JSON.stringify(file.version)}, and only ${KNOWN_VERSIONS.join(' and ')} are known`,
    );
  const { runs, rows } = file;
  if (!Array.isArray(runs) || !runs.every(isRun)) throw new Error('its "runs" are malformed');
  if (!Array.isArray(rows)) throw new Error('it has no "rows"');
  const bad = rows.findIndex((row) => !isRow(row, runs));
  if (bad >= 0) throw new Error(`its row ${bad + 1} is malformed`);
  return { runs, rows };
}

export function readResults(path: string): Results {
  try {
    return parseResults(readFileSync(path, 'utf8'));
  } catch (error) {
    throw new Error(`cannot read the results in ${path}: ${(error as Error).message}`);
  }
}

/** Replaces the file in one step, so that a run that is cut short leaves a whole one. A row has a line, for diffs. */
export function writeResults(path: string, { runs, rows }: Results): void {
  const list = (items: readonly object[]): string =>
    `[${items.map((item) => `\n${JSON.stringify(item)}`).join(',')}\n]`;
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, `{"format":"${FORMAT}","version":${VERSION},"runs":${list(runs)},"rows":${list(rows)}}\n`);
  renameSync(draft, path);
}

/**
 * `old` with the rows of one more run, which replace those of the same names. The rows are put in the order of `names`.
 * It throws if the two cannot be compared.
 */
export function withRun(old: Results, run: Run, rows: readonly Omit<Row, 'run'>[], names: readonly string[]): Results {
  for (const { smoke, gpu } of old.runs) {
    if (smoke !== run.smoke) throw new Error(`it holds ${smoke ? 'a smoke test' : 'real timings'}`);
    if (gpu && run.gpu && gpu !== run.gpu) throw new Error(`it holds timings on ${gpu}, and this is ${run.gpu}`);
  }
  const fresh = rows.map(({ name, facts, sides }) => ({ name, run: old.runs.length, facts, sides }));
  const latest = new Map([...old.rows, ...fresh].map((row) => [row.name, row]));
  const kept = names.flatMap((name) => latest.get(name) ?? []);
  const all = [...old.runs, run];
  const runs = all.filter((_, at) => kept.some((row) => row.run === at));
  return { runs, rows: kept.map((row) => ({ ...row, run: runs.indexOf(all[row.run]) })) };
}
