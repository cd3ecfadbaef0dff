// Whole owned rows pass between fragments and threads through the arena, in as few rounds as it has room for.
import { unroll } from '@wgops/core/internal';
import type { Code, FragmentPlace } from '@wgops/core/kernel';
import { dealt } from '../sweep/deal.js';
import type { Operand, Result } from '../sweep/roles.js';
import { arenaOf, type Bands, laneColumns, lanesPerRow, type MatrixConfig, matrixTile } from './arena.js';
import { alongRow, fragmentOf, memberValue, teamPlace, type Work } from './jobs.js';

/** Eight values of a row, which this thread moves. Neighbouring threads move neighbouring pieces. */
export interface Piece<T> {
  readonly tensor: T;
  /** Its row among the workgroup's, and its place among the pieces of the tensor's row. */
  readonly row: string;
  readonly column: string;
  /** Its index in the arena, and among this thread's pieces in all rounds. */
  readonly index: string;
  readonly slot: string;
}

/** The same columns of every panel. */
export interface Round<T> {
  fragments(body: (fragment: string, place: FragmentPlace) => Code): Code;
  pieces(body: (piece: Piece<T>) => Code): Code;
  /** Each element of the arena in this lane's share of the row that it weighs. */
  ownRow(body: (tensor: T, index: string) => Code): Code;
}

export interface Rounds<T> {
  /** The most pieces that a thread has. */
  readonly slots: number;
  inTurn(body: (round: Round<T>) => Code): string;
}

/** The whole arena, as a row for each owned row. */
function wholeArena(config: MatrixConfig, density: 4 | 8): Bands {
  const stride = (Math.floor(arenaOf(config).length / matrixTile(config).rows) - 1) | 1;
  return { start: 0, stride, density, toOdd: config.fragment * stride, toEven: 2 * config.fragment * stride };
}

/** The most columns of each panel that fit in the room, and that divide every panel. */
function roundColumns({ panels }: Work, { stride, density }: Bands): number {
  let columns = 16 * Math.floor((stride * density) / panels.length / 16);
  while (panels.some(({ width }) => width % columns > 0)) columns -= 16;
  return columns;
}

export function roundsOf<T extends Operand | Result>(config: MatrixConfig, work: Work<T>, density: 4 | 8): Rounds<T> {
  const { fragment, bands } = config;
  const { rows, threads } = matrixTile(config);
  const { panels, shifts } = work;
  const room = wholeArena(config, density);
  const columns = roundColumns(work, room);
  const rounds = Math.max(...panels.map(({ width }) => width)) / columns;
  const count = columns / 8;
  const turns = Math.ceil((rows * count) / threads);

  const roundAt = (round: number | string): Round<T> => {
    const ifLeft = (panel: number, code: Code): Code => {
      const own = panels[panel].width / columns;
      if (typeof round === 'number') return round < own && code;
      return own < rounds ? [`if (${round} < ${own}u) {`, code, '}'] : code;
    };
    const fragments: Round<T>['fragments'] = (each) =>
      shifts.map((jobs, shift) => {
        const start = memberValue(jobs, ({ panel }) => (panel * columns) / density);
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
        const piece = (turn: number | string): Code => {
          const [row, place] = dealt(threads, count, turn);
          const code = each({
            tensor,
            row,
            column: `${first / 8}u + ${round} * ${count}u + ${place}`,
            index: `${row} * ${room.stride}u + ${(panel * columns) / density}u + ${place} * ${8 / density}u`,
            slot: `(${round} * ${panels.length} + ${panel}) * ${turns} + ${turn}`,
          });
          return (rows * count) % threads === 0 ? code : [`if (${row} < ${rows}u) {`, code, '}'];
        };
        return ifLeft(panel, alongRow(config, 'turn', turns, piece));
      });
    const ownRow: Round<T>['ownRow'] = (each) =>
      panels.map(({ tensor }, panel) => {
        const share = columns / density / lanesPerRow(config);
        const first = `laneRow * ${room.stride}u + ${(panel * columns) / density}u + firstColumn / ${laneColumns(config)}u * ${share}u`;
        return ifLeft(
          panel,
          alongRow(config, 'element', share, (element) => each(tensor, `${first} + ${element}`)),
        );
      });
    return { fragments, pieces, ownRow };
  };
  return {
    slots: rounds * panels.length * turns,
    inTurn: (body) => alongRow(config, 'round', rounds, (round) => body(roundAt(round))),
  };
}
