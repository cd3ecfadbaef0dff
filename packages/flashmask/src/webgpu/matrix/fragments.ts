// Moves whole owned rows between fragments and lanes, through workgroup memory, as many columns at a time as fit.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { type Operand, type Result, widthOf } from '../sweep/roles.js';
import { resultFactor } from '../sweep/store.js';
import { fragmentsAcross, laneRows, type MatrixConfig, type RowArray, rowArray } from './geometry.js';

/** Where this subgroup's fragment lies in `products` or `weights`. `column` counts values. */
export function fragmentPlace(
  { fragment }: MatrixConfig,
  { name, stride }: RowArray,
  band: number,
  column: number,
): FragmentPlace {
  return { array: name, offset: `firstRow * ${stride}u + ${band * fragment * stride + column / 4}u`, stride };
}

/** This lane's quad of its row. The two lanes of a row take turns, so `column` is a multiple of eight. */
export function laneQuad({ lanes }: MatrixConfig, { name, stride }: RowArray, row: number, column: number): string {
  return `${name}[laneRow * ${stride}u + parity + ${((row * lanes) / 2) * stride + column / 4}u]`;
}

/** One round of a transfer: `body` for each of its fragments, or for each of this lane's quads in it. */
interface Round {
  fragments(body: (id: string, place: FragmentPlace) => Code): string;
  quads(body: (row: number, slot: string, quad: number) => Code): string;
}

function inRounds(
  config: MatrixConfig,
  tensor: Operand | Result,
  array: RowArray,
  body: (round: Round) => Code,
): string {
  const { fragment, bands } = config;
  const width = fragmentsAcross(config, tensor) * fragment;
  return unroll(Math.ceil(width / array.columns), (index) => {
    const first = index * array.columns;
    const columns = Math.min(array.columns, width - first);
    return body({
      fragments: (each) =>
        unroll(bands, (band) =>
          unroll(columns / fragment, (at) =>
            each(`${band}_${first / fragment + at}`, fragmentPlace(config, array, band, at * fragment)),
          ),
        ),
      quads: (each) =>
        unroll(laneRows(config), (row) =>
          unroll(columns / 8, (at) => each(row, laneQuad(config, array, row, 8 * at), first / 4 + 2 * at)),
        ),
    });
  });
}

/** Declares the left operands `q0_0`, `q0_1`, ..., by band and column. They stay in registers for the whole sweep. */
export function loadOwned(config: MatrixConfig, tensor: Operand): string {
  const matrix = matrixSyntax(config.fragment);
  const array = rowArray(config, 'weights');
  const quads = widthOf(config, tensor) / 4;
  // All loads come first, so that they are in flight together.
  const loads = inRounds(config, tensor, array, (round) =>
    round.quads(
      (row, _, quad) =>
        quad < quads && `let ${tensor}Quad${row}_${quad} = ${tensor}[row${row}.index * ${quads}u + parity + ${quad}u];`,
    ),
  );
  const operand = (row: number, quad: number): string =>
    quad < quads ? `toOperand(unpackQuad(${tensor}Quad${row}_${quad}) * units.${tensor})` : 'vec2u()';
  const transfers = inRounds(
    config,
    tensor,
    array,
    (round) => wgsl`
    ${round.quads((row, slot, quad) => `${slot} = ${operand(row, quad)};`)}
    workgroupBarrier();
    ${round.fragments((id, place) => `let ${tensor}${id} = ${matrix.left(place)};`)}
    workgroupBarrier();`,
  );
  return wgsl`${[loads, transfers]}`;
}

/** Declares the sums `outSum0_0`, ..., by band and column. */
export function clearSums(config: MatrixConfig, result: Result): string {
  const { zero } = matrixSyntax(config.fragment);
  return unroll(config.bands, (band) =>
    unroll(fragmentsAcross(config, result), (at) => `var ${result}Sum${band}_${at} = ${zero};`),
  );
}

/** Multiplies each row of the forward's sums by its own `rescale`. It is slow, and so done seldom. */
export function rescaleSums(config: MatrixConfig): string {
  const matrix = matrixSyntax(config.fragment);
  return inRounds(
    config,
    'out',
    rowArray(config, 'products'),
    (round) => wgsl`
    ${round.fragments((id, place) => matrix.store(place, `outSum${id}`))}
    workgroupBarrier();
    ${round.quads((row, slot) => `${slot} *= rescale${row};`)}
    workgroupBarrier();
    ${round.fragments((id, place) => `outSum${id} = ${matrix.result(place)};`)}
    workgroupBarrier();`,
  );
}

export function storeSums(config: MatrixConfig, result: Result): string {
  const matrix = matrixSyntax(config.fragment);
  const factor = (row: number): string =>
    resultFactor(result, row, `total${row} + subgroupShuffleXor(total${row}, 1u)`, 'parity == 0u');
  const transfers = inRounds(
    config,
    result,
    rowArray(config, 'products'),
    (round) => wgsl`
    ${round.fragments((id, place) => matrix.store(place, `${result}Sum${id}`))}
    workgroupBarrier();
    ${round.quads((row, slot, quad) => `store_${result}(task, row${row}, parity + ${quad}u, ${slot} * ${result}Factor${row});`)}
    workgroupBarrier();`,
  );
  return wgsl`
    ${unroll(laneRows(config), (row) => `let ${result}Factor${row} = ${factor(row)};`)}
    ${transfers}`;
}
