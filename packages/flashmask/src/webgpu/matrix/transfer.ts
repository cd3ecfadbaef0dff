// The prologue's and the epilogue's copies: the resident rows from global memory into fragments, and the accumulators
// back. Both pass through all of `smem`, in as few rounds as it has room for. With few blocks they are a third of the time.
import { unroll } from '@wgops/core/internal';
import { type Code, type FragmentPlace, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { GEMMS, holdsQueries, type Operand, type Result, strided, widthOf } from '../common/passes.js';
import { markInaccurate } from './accuracy.js';
import { laneColumns, lanesPerRow, type MatrixConfig, matrixTile, type RowTiles, smemLayout } from './smem.js';
import { alongRow, byWarp, fragmentOf, outputTiles, scoreTiles, type WarpTiles, warpPlace } from './warp-tiles.js';

/** Eight values of a row, which this thread moves. Neighbouring threads move neighbouring chunks. */
interface Chunk<T> {
  readonly tensor: T;
  /** Its row among the workgroup's, and its place among the chunks of the tensor's row. */
  readonly row: string;
  readonly column: string;
  /** Its index in `smem`, and among this thread's chunks in all rounds. */
  readonly index: string;
  readonly register: string;
}

/** Three ways through what is in `smem` during one round, which is the same columns of every slice. */
interface Round<T> {
  /** This warp's fragments. */
  fragments(body: (fragment: string, place: FragmentPlace) => Code): Code;
  /** This thread's chunks. */
  chunks(body: (chunk: Chunk<T>) => Code): Code;
  /** The elements of `smem` in this lane's share of its softmax row. */
  softmaxRow(body: (tensor: T, index: string) => Code): Code;
}

interface Rounds<T> {
  /** The most chunks that a thread has. */
  readonly registers: number;
  each(body: (round: Round<T>) => Code): string;
}

function roundsOf<T extends Operand | Result>(config: MatrixConfig, tiles: WarpTiles<T>, density: 4 | 8): Rounds<T> {
  const { fragment, fragmentsM } = config;
  const { blockM, threads } = matrixTile(config);
  const { slices, steps } = tiles;
  const stride = (Math.floor(smemLayout(config).length / blockM) - 1) | 1;
  const room: RowTiles = { start: 0, stride, density, toOdd: fragment * stride, toEven: 2 * fragment * stride };
  // The most columns of each slice that fit, and that divide every slice.
  let columns = 16 * Math.floor((stride * density) / slices.length / 16);
  while (slices.some(({ width }) => width % columns > 0)) columns -= 16;
  const rounds = Math.max(...slices.map(({ width }) => width)) / columns;
  const [chunksPerRow, elements] = [columns / 8, columns / density];
  const chunksPerThread = Math.ceil((blockM * chunksPerRow) / threads);

  const roundAt = (round: number | string): Round<T> => {
    const ifColumnsLeft = (slice: number, code: Code): Code => {
      const own = slices[slice].width / columns;
      if (typeof round === 'number') return round < own && code;
      return own < rounds ? [`if (${round} < ${own}u) {`, code, '}'] : code;
    };
    const fragments: Round<T>['fragments'] = (body) =>
      steps.map((pair, step) => {
        const start = byWarp(pair, ({ slice }) => slice * elements);
        const column = (n: number | string): Code =>
          unroll(fragmentsM, (m) => {
            const variable = fragmentOf(tiles, step, m, `${round} * ${columns / fragment} + ${n}`);
            return body(variable, warpPlace(config, room, start, m, n));
          });
        return ifColumnsLeft(pair[0].slice, alongRow(config, 'nTile', columns / fragment, column));
      });
    const chunks: Round<T>['chunks'] = (body) =>
      slices.map(({ tensor, first }, slice) => {
        const chunk = (at: number | string): Code => {
          const [row, column] = strided(threads, chunksPerRow, at);
          const code = body({
            tensor,
            row,
            column: `${first / 8}u + ${round} * ${chunksPerRow}u + ${column}`,
            index: `${row} * ${stride}u + ${slice * elements}u + ${column} * ${8 / density}u`,
            register: `(${round} * ${slices.length} + ${slice}) * ${chunksPerThread} + ${at}`,
          });
          return (blockM * chunksPerRow) % threads === 0 ? code : [`if (${row} < ${blockM}u) {`, code, '}'];
        };
        return ifColumnsLeft(slice, alongRow(config, 'chunk', chunksPerThread, chunk));
      });
    const softmaxRow: Round<T>['softmaxRow'] = (body) =>
      slices.map(({ tensor }, slice) => {
        const perLane = elements / lanesPerRow(config);
        const first = `rowIndex * ${stride}u + ${slice * elements}u + firstColumn / ${laneColumns(config)}u * ${perLane}u`;
        const element = (at: number | string): Code => body(tensor, `${first} + ${at}`);
        return ifColumnsLeft(slice, alongRow(config, 'element', perLane, element));
      });
    return { fragments, chunks, softmaxRow };
  };
  return {
    registers: rounds * slices.length * chunksPerThread,
    each: (body) => alongRow(config, 'round', rounds, (round) => body(roundAt(round))),
  };
}

/** Declares a warp's fragments of the resident rows and of the accumulators, which stay in registers throughout. */
export function declareFragments(config: MatrixConfig): Code {
  const { leftType, resultType } = matrixSyntax(config.fragment);
  return [scoreTiles(config), outputTiles(config)].map(({ name, slices, steps }) =>
    steps.map(([{ slice }], step) => {
      const type = `array<${name === 'resident' ? leftType : resultType}, ${slices[slice].width / config.fragment}>`;
      return unroll(config.fragmentsM, (m) => `var ${name}${step}_${m} = ${type}();`);
    }),
  );
}

/** All the loads start at once, and `meanwhile` runs under their latency. The condition is always true, and pins them. */
export function loadResident(config: MatrixConfig, meanwhile: Code): string {
  const rounds = roundsOf(config, scoreTiles(config), 8);
  const load = ({ tensor, row, column, register }: Chunk<Operand>): string =>
    `loaded[${register}] = ${tensor}[rowOf(work, ${row}).index * ${widthOf(config, tensor) / 8}u + ${column}];`;
  // In f16 only the forward's Q has a factor, which is the scale's sign.
  const isScaled = config.dtype !== 'f16' || config.pass === 'forward';
  const store = ({ tensor, index, register }: Chunk<Operand>): string =>
    `smem[${index}] = ${isScaled ? `toOperands(loaded[${register}], scales.${tensor})` : `loaded[${register}]`};`;
  const round = ({ chunks, fragments }: Round<Operand>): string => wgsl`
    ${chunks(store)}
    workgroupBarrier();
    ${fragments((fragment, place) => `${fragment} = ${matrixSyntax(config.fragment).left(place)};`)}
    workgroupBarrier();`;
  return wgsl`
    var loaded: array<vec4u, ${rounds.registers}>;
    if (params.splits > 0u) {
      ${rounds.each(({ chunks }) => chunks(load))}
    }
    ${meanwhile}
    ${rounds.each(round)}`;
}

/**
 * Scales and stores the accumulators, and marks the rows that must be redone.
 *
 * A driver's bounds check puts each store in a branch, and its compiler moves the reads that feed it in there too. So a
 * round reads all its chunks before a barrier, or each would wait for the one before.
 */
export function storeAccumulators(config: MatrixConfig): string {
  const rounds = roundsOf(config, outputTiles(config), 4);
  const read = ({ tensor, row, index, register }: Chunk<Result>): string => {
    const values = [0, 1].map((at) => `bitcast<vec4f>(smem[${index} + ${at}u])`).join(', ');
    return `results[${register}] = mat2x4f(${values}) * ${holdsQueries(config) ? `rowFactors[${row}]` : `scales.${tensor}`};`;
  };
  const store = ({ tensor, row, column, register }: Chunk<Result>): string =>
    `store_${tensor}(work, rowOf(work, ${row}), ${column}, results[${register}]);`;
  const round = ({ chunks, fragments, softmaxRow }: Round<Result>): string => wgsl`
    ${fragments((fragment, place) => matrixSyntax(config.fragment).store(place, fragment))}
    workgroupBarrier();
    ${chunks(read)}
    ${softmaxRow((result, index) => `${result}Norm += abs(bitcast<vec4f>(smem[${index}]));`)}
    workgroupBarrier();
    ${chunks(store)}`;
  return wgsl`
    var results: array<mat2x4f, ${rounds.registers}>;
    ${GEMMS[config.pass].outputs.map(({ result }) => `var ${result}Norm = vec4f();`)}
    workgroupBarrier();
    ${rounds.each(round)}
    ${markInaccurate(config, ({ result }) => `dot(${result}Norm, vec4f(1.0))`)}`;
}
