// The stages of one step on the matrix units.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { weighStep } from '../sweep/weigh.js';
import { arenaOf, laneRows, type MatrixConfig } from './arena.js';
import {
  alongRow,
  byLanesWithRows,
  fragmentOf,
  type Job,
  laneIndex,
  memberValue,
  productWork,
  streamRegion,
  sumWork,
  teamPlace,
} from './jobs.js';
import { hiddenTest } from './notes.js';

/** A fragment of this member's streamed rows, counted in fragments down and across. */
function streamedPlace(
  config: MatrixConfig,
  jobs: readonly Job[],
  down: number,
  across: number | string,
): FragmentPlace {
  const { fragment } = config;
  const { stride } = streamRegion(config, jobs[0].streamed);
  const start = memberValue(jobs, ({ streamed, streamedAt }) => streamRegion(config, streamed).start + streamedAt);
  return { array: 'arena', offset: `${start} + ${down * fragment * stride}u + ${across} * ${fragment / 8}u`, stride };
}

/** `products = owned · streamedᵀ`. All of a job's blocks advance together, which keeps several multiplications in flight. */
export function takeProducts(config: MatrixConfig): Code {
  const { bands, fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { products } = arenaOf(config);
  const work = productWork(config);
  return work.shifts.map((jobs, shift) => {
    const [{ tokens, panel }] = jobs;
    const eachBlock = (body: (block: string, band: number, down: number) => string): string =>
      unroll(tokens / fragment, (down) => unroll(bands, (band) => body(`block${band}_${down}`, band, down)));
    const multiply = (across: number | string): string => wgsl`
      ${unroll(tokens / fragment, (down) => `let right${down} = ${matrix.rightTransposed(streamedPlace(config, jobs, down, across))};`)}
      ${eachBlock((block, band, down) => matrix.accumulate(block, fragmentOf(work, shift, band, across), `right${down}`))}`;
    const start = memberValue(jobs, ({ column }) => products.start + column / products.density);
    return wgsl`
      {
        ${eachBlock((block) => `var ${block} = ${matrix.resultType}();`)}
        ${alongRow(config, 'across', work.panels[panel].width / fragment, multiply)}
        ${eachBlock((block, band, down) => matrix.store(teamPlace(config, products, start, band, down), block))}
      }`;
  });
}

/** `sums += weights · streamed`. */
export function addToSums(config: MatrixConfig): Code {
  const { bands, fragment, step } = config;
  const matrix = matrixSyntax(fragment);
  const { weights } = arenaOf(config);
  const work = sumWork(config);
  return work.shifts.map((jobs, shift) =>
    unroll(step / fragment, (down) => {
      const start = memberValue(jobs, ({ column }) => weights.start + column / weights.density);
      const multiply = (across: number | string): string => wgsl`
        let right = ${matrix.right(streamedPlace(config, jobs, down, across))};
        ${unroll(bands, (band) => matrix.accumulate(fragmentOf(work, shift, band, across), `left${band}`, 'right'))}`;
      return wgsl`
        {
          ${unroll(bands, (band) => `let left${band} = ${matrix.left(teamPlace(config, weights, start, band, down))};`)}
          ${alongRow(config, 'across', work.panels[jobs[0].panel].width / fragment, multiply)}
        }`;
    }),
  );
}

/**
 * A lane weighs eight neighbouring columns at a time, as two quads, so that it writes whole elements of the arena.
 * Rows four apart would read from the same banks, so where `flip` is 1 a lane takes the two in the other order.
 */
export function weigh(config: MatrixConfig): string {
  const { step } = config;
  const { products, weights } = arenaOf(config);
  const pairColumn = (quad: number): number => 16 * Math.floor(quad / 2);
  const within = (quad: number): string => (quad % 2 ? '(1u - flip)' : 'flip');
  const quadOf = (quad: number): string => `(2u * half + ${within(quad)} + ${pairColumn(quad) / 4}u)`;
  const packed = (sum: number, row: number, quad: number): string => `packed${sum}_${row}_${quad}`;
  const store = (sum: number, row: number, quad: number): string => {
    const [first, second] = [packed(sum, row, quad - 1), packed(sum, row, quad)];
    const index = laneIndex(config, weights, row, sum * step + pairColumn(quad));
    return `arena[${index}] = select(vec4u(${first}, ${second}), vec4u(${second}, ${first}), flip == 1u);`;
  };
  const code = weighStep(config, {
    rows: laneRows(config),
    quads: step / 8,
    column: (quad) => `4u * ${quadOf(quad)}`,
    product: (product, row, quad) =>
      `floatsAt(${laneIndex(config, products, row, product * step + pairColumn(quad))} + ${within(quad)})`,
    note: (quad, word) => `notes[${quadOf(quad)} * ${noteWords(config)}u + ${word}u]`,
    hides: hiddenTest(config),
    rowMax: (value) => `pairMax(${value})`,
    put: (sum, row, quad, value) => wgsl`
      let ${packed(sum, row, quad)} = toHalves(${value});
      ${quad % 2 === 1 && store(sum, row, quad)}`,
  });
  return byLanesWithRows(config, code);
}
