// Moves whole owned rows between fragments and lanes, through the arena, in as few rounds as it has room for.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, ROLES, widthOf } from '../sweep/roles.js';
import { resultFactor } from '../sweep/store.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile, type Region } from './arena.js';
import {
  alongRow,
  byLanesWithRows,
  fragmentOf,
  laneIndex,
  loopBound,
  memberValue,
  productWork,
  sumWork,
  teamPlace,
  type Work,
} from './jobs.js';

/** Eight values of one of this lane's rows. */
interface Piece<T> {
  readonly tensor: T;
  readonly row: number;
  /** Their index in the arena, and among the eighths of the tensor's row. */
  readonly index: string;
  readonly eighth: string;
}

/** One round of a transfer: the same columns of every panel. */
interface Round<T> {
  fragments(body: (fragment: string, place: FragmentPlace) => Code): Code;
  pieces(body: (piece: Piece<T>) => Code): Code;
}

/** The part of the arena that a transfer may use: `columns` values for each owned row. */
interface Room extends Region {
  readonly columns: number;
}

/** The most columns of each panel that fit in the room, and that divide every panel. */
function roundColumns({ panels }: Work, room: Room): number {
  let columns = 16 * Math.floor(room.columns / panels.length / 16);
  while (panels.some(({ width }) => width % columns > 0)) columns -= 16;
  return columns;
}

function inRounds<T extends Operand | Result>(
  config: MatrixConfig,
  work: Work<T>,
  room: Room,
  body: (round: Round<T>) => Code,
): string {
  const { fragment, bands } = config;
  const { panels, shifts } = work;
  const columns = roundColumns(work, room);
  const rounds = Math.max(...panels.map(({ width }) => width)) / columns;
  return alongRow(config, 'round', rounds, (round) => {
    const ifLeft = (panel: number, code: Code): Code => {
      const own = panels[panel].width / columns;
      if (typeof round === 'number') return round < own && code;
      return own < rounds ? [`if (${round} < ${own}u) {`, code, '}'] : code;
    };
    const fragments: Round<T>['fragments'] = (each) =>
      shifts.map((jobs, shift) => {
        const start = memberValue(jobs, ({ panel }) => room.start + (panel * columns) / room.density);
        const column = (across: number | string): Code =>
          unroll(bands, (band) =>
            each(
              fragmentOf(work, shift, band, `${round} * ${columns / fragment} + ${across}`),
              teamPlace(config, room, start, band, across),
            ),
          );
        return ifLeft(jobs[0].panel, alongRow(config, 'across', columns / fragment, column));
      });
    const pieces: Round<T>['pieces'] = (each) =>
      panels.map(({ tensor, first }, panel) => {
        const piece = (row: number): Code => {
          const index = `${laneIndex(config, room, row, panel * columns)} + pair * ${16 / room.density}u`;
          return each({
            tensor,
            row,
            index,
            eighth: `(${first / 8}u + ${round} * ${columns / 8}u + 2u * pair + half)`,
          });
        };
        const loop = [
          `for (var pair = 0u; pair < ${loopBound(config, columns / 16)}; pair++) {`,
          unroll(laneRows(config), piece),
          '}',
        ];
        return ifLeft(panel, byLanesWithRows(config, loop));
      });
    return body({ fragments, pieces });
  });
}

function wholeArena(config: MatrixConfig, density: 4 | 8): Room {
  const stride = (Math.floor(arenaOf(config).length / matrixTile(config).rows) - 1) | 1;
  return { start: 0, stride, density, columns: (stride - 1) * density };
}

/** Declares a subgroup's fragments of the owned rows and of their sums, which stay in registers for the whole sweep. */
export function declareFragments(config: MatrixConfig): Code {
  const { leftType, resultType } = matrixSyntax(config.fragment);
  return [productWork(config), sumWork(config)].map(({ name, panels, shifts }) =>
    shifts.map(([{ panel }], shift) => {
      const type = `array<${name === 'owned' ? leftType : resultType}, ${panels[panel].width / config.fragment}>`;
      return unroll(config.bands, (band) => `var ${name}${shift}_${band} = ${type}();`);
    }),
  );
}

export function loadOwned(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const load = ({ tensor, row, index, eighth }: Piece<Operand>): string =>
    `arena[${index}] = toOperands(${tensor}[row${row}.index * ${widthOf(config, tensor) / 8}u + ${eighth}], units.${tensor});`;
  const round = ({ pieces, fragments }: Round<Operand>): string => wgsl`
    ${pieces(load)}
    workgroupBarrier();
    ${fragments((fragment, place) => `${fragment} = ${matrix.left(place)};`)}
    workgroupBarrier();`;
  return inRounds(config, productWork(config), wholeArena(config, 8), round);
}

/** Multiplies each row of the forward's sums by its `pending` factor. Only the products' room is free for it. */
export function rescaleSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const scale = ({ row, index }: Piece<Result>): string =>
    unroll(2, (quad) => `arena[${index} + ${quad}u] = bitcast<vec4u>(floatsAt(${index} + ${quad}u) * pending${row});`);
  const round = ({ pieces, fragments }: Round<Result>): string => wgsl`
    ${fragments((fragment, place) => matrix.store(place, fragment))}
    workgroupBarrier();
    ${pieces(scale)}
    workgroupBarrier();
    ${fragments((fragment, place) => `${fragment} = ${matrix.result(place)};`)}
    workgroupBarrier();`;
  return inRounds(config, sumWork(config), { ...arenaOf(config).products, columns: config.step }, round);
}

export function storeSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  const factorOf = (result: Result, row: number): string =>
    `let ${result}Factor${row} = ${resultFactor(result, row, `total${row} + partner(total${row})`, 'half == 0u')};`;
  const store = ({ tensor, row, index, eighth }: Piece<Result>): string =>
    unroll(
      2,
      (quad) =>
        `store_${tensor}(task, row${row}, 2u * ${eighth} + ${quad}u, floatsAt(${index} + ${quad}u) * ${tensor}Factor${row});`,
    );
  const round = ({ pieces, fragments }: Round<Result>): string => wgsl`
    workgroupBarrier();
    ${fragments((fragment, place) => matrix.store(place, fragment))}
    workgroupBarrier();
    ${pieces(store)}`;
  return wgsl`
    ${ROLES[config.pass].sums.map(({ result }) => unroll(laneRows(config), (row) => factorOf(result, row)))}
    ${inRounds(config, sumWork(config), wholeArena(config, 4), round)}`;
}
