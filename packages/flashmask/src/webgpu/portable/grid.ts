import { wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, ROLES, widthOf } from '../sweep/roles.js';
import type { Patch } from './arithmetic.js';
import type { PortableConfig } from './tiling.js';

/**
 * How a stage shares its tensors out. Each tensor has an equal *crew* of the threads. In a crew, each *team* has some
 * rows, which lie `teams` apart, and each of its *members* some quads of them, which lie `members` apart.
 */
export interface Grid extends Patch {
  readonly name: 'product' | 'sum';
  readonly crews: number;
  readonly teams: number;
  readonly members: number;
}

/** The grids of the owned tensors, and of the sums. */
export function gridsOf(config: PortableConfig): [products: Grid, sums: Grid] {
  const gridOf = (name: Grid['name'], tensors: readonly (Operand | Result)[], rows: number): Grid => {
    const [crews, teams] = [tensors.length, config.rows / rows];
    const members = config.threads / crews / teams;
    const width = Math.max(...tensors.map((tensor) => widthOf(config, tensor)));
    return { name, crews, teams, members, rows, quads: Math.ceil(width / 4 / members) };
  };
  const operands = ROLES[config.pass].products.map(({ owned }) => owned);
  // The stats pass lays its memory out as `dq` does, and leaves the sums unused.
  const results = ROLES[config.pass === 'stats' ? 'dq' : config.pass].sums.map(({ result }) => result);
  return [gridOf('product', operands, config.productRows), gridOf('sum', results, config.sumRows)];
}

/**
 * Names a thread's place in a grid. A read of workgroup memory costs less if pairs of threads share it, so every four
 * neighbours are two members of two teams: they share their columns in pairs, and their rows' weights too.
 */
export function placeIn({ name, crews, teams, members }: Grid): string {
  const pair = Math.min(members, 2);
  return wgsl`
    let ${name}Crew = thread / ${teams * members}u % ${crews}u;
    let ${name}Team = thread / ${pair}u % ${teams}u;
    let ${name}Member = (thread / ${pair * teams}u * ${pair}u + thread % ${pair}u) % ${members}u;`;
}

/** One of this thread's rows among the workgroup's, and one of its quads among a row's. */
export function rowIn({ name, teams }: Grid, row: number): string {
  return `${name}Team + ${row * teams}u`;
}

export function quadIn({ name, members }: Grid, at: number): string {
  return `${name}Member + ${at * members}u`;
}

/** Has each crew run `body` for its own role. */
export function byCrew<Role>({ name }: Grid, roles: readonly Role[], body: (role: Role) => string): string {
  const [first, second] = roles.map(body);
  return second === undefined ? first : `if (${name}Crew == 0u) {\n${first}\n} else {\n${second}\n}`;
}
