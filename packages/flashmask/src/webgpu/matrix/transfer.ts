// Moves whole owned rows between fragments and lanes, through the arena, in as few rounds as it has room for.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, ROLES, widthOf } from '../sweep/roles.js';
import { resultFactor } from '../sweep/store.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile, regionAt } from './arena.js';
import { laneIndex, memberValue, productWork, sumWork, teamPlace, type Work } from './jobs.js';

/** The name of one of a subgroup's fragments. */
export function fragmentName({ name }: Work, shift: number, band: number, across: number): string {
  return `${name}${shift}_${band}_${across}`;
}

/** Eight values of one of this lane's rows. */
interface Piece<T> {
  readonly tensor: T;
  readonly row: number;
  /** Their index in the arena, and among the eighths of the tensor's row. */
  readonly index: string;
  readonly eighth: string;
}

/** One round of a transfer: some columns of every panel. */
interface Round<T> {
  fragments(body: (name: string, place: FragmentPlace) => Code): Code;
  pieces(body: (piece: Piece<T>) => Code): Code;
}

/** The part of the arena that a transfer may use. */
interface Room {
  readonly start: number;
  readonly length: number;
  readonly density: 4 | 8;
}

function inRounds<T extends Operand | Result>(
  config: MatrixConfig,
  work: Work<T>,
  room: Room,
  body: (round: Round<T>) => Code,
): string {
  const { fragment, bands } = config;
  const { panels, shifts } = work;
  const widest = Math.max(...panels.map(({ width }) => width));
  const fitting = (Math.floor(room.length / matrixTile(config).rows) * room.density - 8) / panels.length;
  const rounds = Math.ceil(widest / (16 * Math.floor(fitting / 16)));
  const columns = 16 * Math.ceil(widest / rounds / 16);
  const region = regionAt(room.start, columns * panels.length, room.density);
  return unroll(rounds, (round) => {
    const done = round * columns;
    const countOf = (panel: number): number => Math.max(0, Math.min(columns, panels[panel].width - done));
    return body({
      fragments: (each) =>
        shifts.map((jobs, shift) => {
          const start = memberValue(jobs, ({ panel }) => region.start + (panel * columns) / region.density);
          return unroll(bands, (band) =>
            unroll(countOf(jobs[0].panel) / fragment, (at) =>
              each(
                fragmentName(work, shift, band, done / fragment + at),
                teamPlace(config, region, start, band, at * fragment),
              ),
            ),
          );
        }),
      pieces: (each) =>
        panels.map(
          ({ tensor, first }, panel) => wgsl`
          for (var pair = 0u; pair < ${countOf(panel) / 16}u; pair++) {
            ${unroll(laneRows(config), (row) => {
              const index = `${laneIndex(config, region, row, panel * columns)} + pair * ${16 / region.density}u`;
              return each({ tensor, row, index, eighth: `(2u * pair + half + ${(first + done) / 8}u)` });
            })}
          }`,
        ),
    });
  });
}

function wholeArena(config: MatrixConfig, density: 4 | 8): Room {
  return { start: 0, length: arenaOf(config).length, density };
}

/** Declares the left operands, which stay in registers for the whole sweep. */
export function loadOwned(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const load = ({ tensor, row, index, eighth }: Piece<Operand>): string =>
    `arena[${index}] = toOperands(${tensor}[row${row}.index * ${widthOf(config, tensor) / 8}u + ${eighth}], units.${tensor});`;
  return inRounds(
    config,
    productWork(config),
    wholeArena(config, 8),
    (round) => wgsl`
    ${round.pieces(load)}
    workgroupBarrier();
    ${round.fragments((name, place) => `let ${name} = ${matrix.left(place)};`)}
    workgroupBarrier();`,
  );
}

/** Declares the sums. */
export function clearSums(config: MatrixConfig): Code {
  const { zero } = matrixSyntax(config.fragment);
  const work = sumWork(config);
  return work.shifts.map(([{ panel }], shift) =>
    unroll(config.bands, (band) =>
      unroll(
        work.panels[panel].width / config.fragment,
        (across) => `var ${fragmentName(work, shift, band, across)} = ${zero};`,
      ),
    ),
  );
}

/** Multiplies each row of the forward's sums by its `pending` factor. Only the products' room is free for it. */
export function rescaleSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const { products, weights } = arenaOf(config);
  const room = { ...products, length: weights.start - products.start };
  const scale = ({ row, index }: Piece<Result>): string =>
    unroll(2, (quad) => `arena[${index} + ${quad}u] = bitcast<vec4u>(floatsAt(${index} + ${quad}u) * pending${row});`);
  return inRounds(
    config,
    sumWork(config),
    room,
    (round) => wgsl`
    ${round.fragments((name, place) => matrix.store(place, name))}
    workgroupBarrier();
    ${round.pieces(scale)}
    workgroupBarrier();
    ${round.fragments((name, place) => `${name} = ${matrix.result(place)};`)}
    workgroupBarrier();`,
  );
}

export function storeSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const factors = ROLES[config.pass].sums.map(({ result }) =>
    unroll(
      laneRows(config),
      (row) =>
        `let ${result}Factor${row} = ${resultFactor(result, row, `total${row} + partner(total${row})`, 'half == 0u')};`,
    ),
  );
  const store = ({ tensor, row, index, eighth }: Piece<Result>): string =>
    unroll(
      2,
      (quad) =>
        `store_${tensor}(task, row${row}, 2u * ${eighth} + ${quad}u, floatsAt(${index} + ${quad}u) * ${tensor}Factor${row});`,
    );
  const rounds = inRounds(
    config,
    sumWork(config),
    wholeArena(config, 4),
    (round) => wgsl`
    workgroupBarrier();
    ${round.fragments((name, place) => matrix.store(place, name))}
    workgroupBarrier();
    ${round.pieces(store)}`,
  );
  return wgsl`${[factors, rounds]}`;
}
