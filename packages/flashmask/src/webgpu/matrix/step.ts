// The stages of one step on the matrix units.
import { unroll } from '@wgops/core/internal';
import { type Code, type FragmentPlace, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { weighStep } from '../sweep/weigh.js';
import { allLanesWeigh, arenaOf, laneColumns, lanesPerRow, type MatrixConfig, matrixTile } from './arena.js';
import { alongRow, fragmentOf, type Job, memberValue, productWork, ringOf, sumWork, teamPlace } from './jobs.js';
import { maskingOf } from './masking.js';
import { noteAt } from './notes.js';
import { ringOffset, type Turn } from './streams.js';

/** A fragment of this member's streamed rows, counted in fragments down and across. */
function streamedPlace(
  config: MatrixConfig,
  jobs: readonly Job[],
  turn: Turn,
  down: number,
  across: number | string,
): FragmentPlace {
  const { fragment } = config;
  const { stride } = ringOf(config, jobs[0].streamed);
  const start = memberValue(jobs, ({ streamed, streamedAt }) => ringOf(config, streamed).start + streamedAt);
  const [first, second = first] = jobs.map(({ streamed }) => ringOffset(config, streamed, turn));
  const buffer = first === second ? first : `${first} * (1u - member) + ${second} * member`;
  const offset = `${start} + ${buffer} + ${down * fragment * stride}u + ${across} * ${fragment / 8}u`;
  return { array: 'arena', offset, stride };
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
      ${unroll(tokens / fragment, (down) => `let right${down} = ${matrix.rightTransposed(streamedPlace(config, jobs, 0, down, across))};`)}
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

function loadWeights(config: MatrixConfig): Code {
  const { bands, fragment, step } = config;
  const { weights } = arenaOf(config);
  return sumWork(config).shifts.map((jobs, shift) => {
    const start = memberValue(jobs, ({ column }) => weights.start + column / weights.density);
    const load = (band: number, down: number): string =>
      `let weights${shift}_${band}_${down} = ${matrixSyntax(fragment).left(teamPlace(config, weights, start, band, down))};`;
    return unroll(step / fragment, (down) => unroll(bands, (band) => load(band, down)));
  });
}

/** Fragments that fit in the registers which the products have left. */
const HELD_FRAGMENTS = 4;

/**
 * `sums += weights · streamed`. The code `afterLoads` comes as soon as the streamed
 * rows are no longer needed, which is some multiplications before the end.
 */
export function addToSums(config: MatrixConfig, turn: Turn, afterLoads?: Code): Code {
  const { bands, fragment, step } = config;
  const matrix = matrixSyntax(fragment);
  const work = sumWork(config);
  const rows = work.shifts.flatMap((jobs, shift) =>
    Array.from({ length: step / fragment }, (_, down) => {
      const right = (across: number | string): string => `right${shift}_${down}_${across}`;
      return {
        count: work.panels[jobs[0].panel].width / fragment,
        load: (across: number | string): string =>
          `let ${right(across)} = ${matrix.right(streamedPlace(config, jobs, turn, down, across))};`,
        multiply: (across: number | string): string =>
          unroll(bands, (band) =>
            matrix.accumulate(fragmentOf(work, shift, band, across), `weights${shift}_${band}_${down}`, right(across)),
          ),
      };
    }),
  );
  const last = rows[rows.length - 1];
  const held = afterLoads && config.unrolls ? Math.min(HELD_FRAGMENTS, last.count) : 0;
  return [
    loadWeights(config),
    rows.map((row) =>
      alongRow(config, 'across', row.count - (row === last ? held : 0), (across) => [
        row.load(across),
        row.multiply(across),
      ]),
    ),
    unroll(held, (at) => last.load(last.count - held + at)),
    afterLoads,
    unroll(held, (at) => last.multiply(last.count - held + at)),
  ];
}

/** From products to weights. A lane writes two quads at a time, which are one element of the arena. */
export function weigh(config: MatrixConfig): string {
  const { step } = config;
  const column = (quad: number): string => `(firstColumn + ${4 * quad}u)`;
  const code = weighStep(config, {
    quads: laneColumns(config) / 4,
    column,
    product: (product, quad) => `bitcast<vec4f>(arena[productsAt + ${(product * step) / 4 + quad}u])`,
    note: (quad, word) => noteAt(config, column(quad), word),
    masking: maskingOf(config),
    isExact: false,
    rowMax: (value) => `rowMax(${value})`,
    put: (sum, quad, value) => wgsl`
      let packed${sum}_${quad} = toHalves(${value});
      ${quad % 2 === 1 && `arena[weightsAt + ${(sum * step) / 8 + (quad >> 1)}u] = vec4u(packed${sum}_${quad - 1}, packed${sum}_${quad});`}`,
  });
  return wgsl`${allLanesWeigh(config) ? code : [`if (${laneWeighs(config)}) {`, code, '}']}`;
}

/** The condition that this lane has a row to weigh. */
export function laneWeighs(config: MatrixConfig): string {
  return `subgroup < ${(lanesPerRow(config) * matrixTile(config).rows) / config.lanes}u`;
}
