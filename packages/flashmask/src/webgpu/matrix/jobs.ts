// What each subgroup multiplies. A right operand costs about as much to load as to use once, so it pays to own more
// rows; but rows cost registers. A team of two owns twice the rows for the same registers: where a pass has two
// products or two sums each member takes one, and where it has one each takes half.
import { unroll } from '@wgops/core/internal';
import { type Code, type FragmentPlace, wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, ROLES, widthOf } from '../sweep/roles.js';
import { arenaOf, type Bands, type MatrixConfig, type Ring } from './arena.js';

/** Some columns of an owned tensor, which one subgroup of a team holds in fragments. */
export interface Panel<T extends Operand | Result = Operand | Result> {
  readonly tensor: T;
  readonly first: number;
  readonly width: number;
}

/** One product or sum, or half of one. Offsets are in the arena. */
export interface Job {
  /** Which panel it reads or adds to. */
  readonly panel: number;
  readonly streamed: Operand;
  /** Its first streamed element, from the start of its stream. */
  readonly streamedAt: number;
  /** Streamed rows that it covers, and the column of the first among the products or the weights. */
  readonly tokens: number;
  readonly column: number;
}

/** The products or the sums of a pass. Each shift holds the jobs that a team's members do at once, with one code. */
export interface Work<T extends Operand | Result = Operand | Result> {
  readonly name: 'owned' | 'sum';
  readonly panels: readonly Panel<T>[];
  readonly shifts: readonly (readonly Job[])[];
}

export function ringOf(config: MatrixConfig, tensor: Operand): Ring {
  return arenaOf(config).streams.get(tensor) as Ring;
}

function inShifts({ team }: MatrixConfig, jobs: readonly Job[]): Job[][] {
  return team === 1 ? jobs.map((job) => [job]) : [[...jobs]];
}

export function productWork(config: MatrixConfig): Work<Operand> {
  const { products } = ROLES[config.pass];
  const parts = Math.max(1, config.team / products.length);
  const tokens = config.step / parts;
  const jobs = products.flatMap(({ streamed }, panel) =>
    Array.from({ length: parts }, (_, part): Job => {
      const streamedAt = part * tokens * ringOf(config, streamed).stride;
      return { panel, streamed, streamedAt, tokens, column: panel * config.step + part * tokens };
    }),
  );
  const panels = products.map(({ owned }) => ({ tensor: owned, first: 0, width: widthOf(config, owned) }));
  return { name: 'owned', panels, shifts: inShifts(config, jobs) };
}

export function sumWork(config: MatrixConfig): Work<Result> {
  const { sums } = ROLES[config.pass];
  const parts = Math.max(1, config.team / sums.length);
  const pieces = sums.flatMap(({ result, streamed }, sum) =>
    Array.from({ length: parts }, (_, part) => {
      const width = widthOf(config, result) / parts;
      return { tensor: result, first: part * width, width, streamed, column: sum * config.step };
    }),
  );
  const jobs = pieces.map(
    ({ first, streamed, column }, panel): Job => ({
      panel,
      streamed,
      streamedAt: first / 8,
      tokens: config.step,
      column,
    }),
  );
  return { name: 'sum', panels: pieces, shifts: inShifts(config, jobs) };
}

/** Whether the jobs divide into whole fragments, and alike for both members of a team. */
export function dividesEvenly(config: MatrixConfig): boolean {
  return [productWork(config), sumWork(config)].every(({ panels, shifts }) =>
    shifts.every((jobs) =>
      jobs.every(({ panel, tokens }) => {
        const { width } = panels[panel];
        return width === panels[jobs[0].panel].width && width % 16 === 0 && tokens % config.fragment === 0;
      }),
    ),
  );
}

/** A number that depends on the job, for this member of the team. */
export function memberValue(jobs: readonly Job[], of: (job: Job) => number): string {
  const [first, second = first] = jobs.map(of);
  if (first === second) return `${first}u`;
  return first < second ? `${first}u + member * ${second - first}u` : `${second}u + (1u - member) * ${first - second}u`;
}

/** `count`, hidden from a compiler that should not unroll the loop. */
function loopBound({ unrolls }: MatrixConfig, count: number): string {
  return unrolls ? `${count}u` : `${count}u * min(params.groups, 1u)`;
}

/** `body` for each of `count` places along a row, with its index as a number or as the name of a loop's counter. */
export function alongRow(
  config: MatrixConfig,
  counter: string,
  count: number,
  body: (index: number | string) => Code,
): string {
  if (config.unrolls) return unroll(count, (index) => ['{', body(index), '}']);
  return wgsl`
    for (var ${counter} = 0u; ${counter} < ${loopBound(config, count)}; ${counter}++) {
      ${body(counter)}
    }`;
}

/** One of a subgroup's fragments of a panel. */
export function fragmentOf({ name }: Work, shift: number, band: number, across: number | string): string {
  return `${name}${shift}_${band}[${across}]`;
}

/** A fragment of the team's rows, counted in fragments down and across from where `start` puts this member. */
export function teamPlace(
  { fragment, bands }: MatrixConfig,
  { stride, density, toEven, toOdd }: Bands,
  start: string,
  band: number,
  across: number | string,
): FragmentPlace {
  const first =
    bands === 1 ? `teamIndex / 2u * ${toEven}u + teamIndex % 2u * ${toOdd}u` : `teamIndex * ${(bands / 2) * toEven}u`;
  const down = `${first} + ${(band >> 1) * toEven + (band % 2) * toOdd}u`;
  return { array: 'arena', offset: `${down} + ${start} + ${across} * ${fragment / density}u`, stride };
}
