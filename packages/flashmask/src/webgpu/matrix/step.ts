// The stages of one step on the matrix units. `buffer` is an expression, 0 or 1, for streams that have two.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, ROLES } from '../sweep/roles.js';
import { weighStep } from '../sweep/weigh.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile, noteCount } from './arena.js';
import { type Job, laneIndex, memberValue, productWork, streamRegion, sumWork, teamPlace } from './jobs.js';
import { fragmentName } from './transfer.js';

/** From a stream's first buffer to its second: nowhere, if it has only one. */
export function bufferStride(config: MatrixConfig, tensor: Operand): number {
  const { buffers, stride } = streamRegion(config, tensor);
  return (buffers - 1) * config.step * stride;
}

/** A fragment of this member's streamed rows, counted in fragments down and across. */
function streamedPlace(
  config: MatrixConfig,
  jobs: readonly Job[],
  buffer: string,
  down: number,
  across: number,
): FragmentPlace {
  const { stride } = streamRegion(config, jobs[0].streamed);
  const start = memberValue(jobs, ({ streamed, streamedAt }) => streamRegion(config, streamed).start + streamedAt);
  const second = memberValue(jobs, ({ streamed }) => bufferStride(config, streamed));
  const within = config.fragment * (down * stride + across / 8);
  return {
    array: 'arena',
    offset: wgsl`${start}${second !== '0u' && ` + ${buffer} * (${second})`} + ${within}u`,
    stride,
  };
}

/** `products = owned · streamedᵀ`. All blocks advance together, which keeps the most multiplications in flight. */
export function takeProducts(config: MatrixConfig, buffer: string): string {
  const { bands, fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { products } = arenaOf(config);
  const work = productWork(config);
  const eachColumn = (body: (jobs: readonly Job[], shift: number, down: number) => Code): Code =>
    work.shifts.map((jobs, shift) => unroll(jobs[0].tokens / fragment, (down) => body(jobs, shift, down)));
  const block = (shift: number, band: number, down: number): string => `block${shift}_${band}_${down}`;
  const multiply = (across: number): Code =>
    eachColumn((jobs, shift, down) => {
      const right = `right${shift}_${down}_${across}`;
      return (
        across * fragment < work.panels[jobs[0].panel].width && [
          `let ${right} = ${matrix.rightTransposed(streamedPlace(config, jobs, buffer, down, across))};`,
          unroll(bands, (band) =>
            matrix.accumulate(block(shift, band, down), fragmentName(work, shift, band, across), right),
          ),
        ]
      );
    });
  const store = (jobs: readonly Job[], shift: number, down: number): string => {
    const start = memberValue(jobs, ({ column }) => products.start + column / 4);
    return unroll(bands, (band) =>
      matrix.store(teamPlace(config, products, start, band, down * fragment), block(shift, band, down)),
    );
  };
  return wgsl`
    {
      ${eachColumn((_, shift, down) => unroll(bands, (band) => `var ${block(shift, band, down)} = ${matrix.zero};`))}
      ${unroll(Math.max(...work.panels.map(({ width }) => width)) / fragment, multiply)}
      ${eachColumn(store)}
    }`;
}

/** `sums += weights · streamed`. */
export function addToSums(config: MatrixConfig, buffer: string): Code {
  const { bands, fragment, step } = config;
  const matrix = matrixSyntax(fragment);
  const { weights } = arenaOf(config);
  const work = sumWork(config);
  return work.shifts.map((jobs, shift) =>
    unroll(step / fragment, (down) => {
      const start = memberValue(jobs, ({ column }) => weights.start + column / 8);
      const multiply = (across: number): string => wgsl`
        let right${across} = ${matrix.right(streamedPlace(config, jobs, buffer, down, across))};
        ${unroll(bands, (band) => matrix.accumulate(fragmentName(work, shift, band, across), `left${band}`, `right${across}`))}`;
      return wgsl`
        {
          ${unroll(bands, (band) => `let left${band} = ${matrix.left(teamPlace(config, weights, start, band, down * fragment))};`)}
          ${unroll(work.panels[jobs[0].panel].width / fragment, multiply)}
        }`;
    }),
  );
}

/** Brings the step's notes into the arena, one word a thread, around the work `between`. */
export function bringNotes(config: MatrixConfig, between: Code): string {
  const [words, count, { threads }] = [noteWords(config), noteCount(config), matrixTile(config)];
  // Keys' records matter only in a masked step.
  const isOptional = ROLES[config.pass].side === 'query' && !config.hasDropout;
  const each = (body: (round: number, index: string) => string): string =>
    unroll(Math.ceil(count / threads), (round) => {
      const index = `(thread + ${round * threads}u)`;
      return `if (${index} < ${count}u${isOptional ? ' && needsMask(at)' : ''}) { ${body(round, index)} }`;
    });
  return wgsl`
    ${unroll(Math.ceil(count / threads), (round) => `var note${round} = vec4u();`)}
    ${each((round, index) => `note${round} = fetchNote(line, at.token + ${index} / ${words}u * 4u, ${index} % ${words}u);`)}
    ${between}
    ${each((round, index) => `arena[${index} + ${arenaOf(config).notes}u] = note${round};`)}`;
}

/**
 * A lane weighs eight neighbouring columns at a time, as two quads. Rows four apart would meet in the same banks,
 * so where `flip` is 1 a lane takes the two in the other order, and swaps them back as it stores the weights.
 */
export function weigh(config: MatrixConfig): string {
  const { step } = config;
  const { products, weights, notes } = arenaOf(config);
  const columnOf = (quad: number): number => 16 * Math.floor(quad / 2);
  const within = (quad: number): string => (quad % 2 ? '(1u - flip)' : 'flip');
  const quadOf = (quad: string): string => `(2u * half + (flip ^ (${quad} % 2u)) + ${quad} / 2u * 4u)`;
  const packed = (sum: number, row: number, quad: number): string => `packed${sum}_${row}_${quad}`;
  const store = (sum: number, row: number, quad: number): string => {
    const [first, second] = [packed(sum, row, quad - 1), packed(sum, row, quad)];
    const index = laneIndex(config, weights, row, sum * step + columnOf(quad));
    return `arena[${index}] = select(vec4u(${first}, ${second}), vec4u(${second}, ${first}), flip == 1u);`;
  };
  return weighStep(config, {
    rows: laneRows(config),
    quads: step / 8,
    token: (quad) => `at.token + 4u * ${quadOf(quad)}`,
    product: (product, row, quad) =>
      `floatsAt(${laneIndex(config, products, row, product * step + columnOf(quad))} + ${within(quad)})`,
    note: (quad, word) => `arena[${quadOf(quad)} * ${noteWords(config)}u + ${notes + word}u]`,
    rowMax: (value) => `pairMax(${value})`,
    put: (sum, row, quad, value) => wgsl`
      let ${packed(sum, row, quad)} = toHalves(${value});
      ${quad % 2 === 1 && store(sum, row, quad)}`,
  });
}
