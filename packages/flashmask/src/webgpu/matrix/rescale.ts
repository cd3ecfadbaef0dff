// The forward's lazy softmax, where a row's reference moves. Lanes cannot reach into the sums, so it takes the whole
// workgroup, and a trip through the arena.
import { unroll } from '@wgops/core/internal';
import { type FragmentPlace, matrixSyntax, wgsl } from '@wgops/core/kernel';
import { arenaOf, laneColumns, type MatrixConfig } from './arena.js';
import { alongRow, fragmentOf, memberValue, productWork, sumWork, teamPlace } from './jobs.js';

/** Ends a step, and sets `hasMoved`. The flag names the step, so it never needs clearing, and reading it is the barrier. */
export const WATCH_REFERENCES: string = `
  pending = rescale;
  if (rescale != 1.0) { atomicStore(&movedAt, following); }
  hasMoved = workgroupUniformLoad(&movedAt) == following;`;

/**
 * Multiplies each row of the forward's sums by its `pending` factor. Only the products' place is free for it, so the
 * sums take that place in turns, and each lane scales what it would weigh.
 */
export function rescaleSums(config: MatrixConfig): string {
  const { bands, fragment } = config;
  const matrix = matrixSyntax(fragment);
  const { products } = arenaOf(config);
  const [jobs] = productWork(config).shifts;
  const work = sumWork(config);
  const start = memberValue(jobs, ({ column }) => products.start + column / products.density);
  const [{ width }] = work.panels;
  const columns = width % jobs[0].tokens === 0 ? jobs[0].tokens : 16;
  return alongRow(config, 'round', width / columns, (round) => {
    const each = (body: (sum: string, place: FragmentPlace) => string): string =>
      unroll(columns / fragment, (across) =>
        unroll(bands, (band) =>
          body(
            fragmentOf(work, 0, band, `${round} * ${columns / fragment} + ${across}`),
            teamPlace(config, products, start, band, across),
          ),
        ),
      );
    return wgsl`
      ${each((sum, place) => matrix.store(place, sum))}
      workgroupBarrier();
      ${unroll(laneColumns(config) / 4, (quad) => `arena[productsAt + ${quad}u] = bitcast<vec4u>(bitcast<vec4f>(arena[productsAt + ${quad}u]) * pending);`)}
      workgroupBarrier();
      ${each((sum, place) => `${sum} = ${matrix.result(place)};`)}
      workgroupBarrier();`;
  });
}
