// The loop of the pre-passes. A workgroup reduces each row of one tile of one head, at the speed of memory.
import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';

export const ROW_THREADS = 256;
/** Enough that each load of theirs covers a whole memory transaction. */
const THREADS_PER_ROW = 8;
/** Rows that a thread has at once, which keeps several loads in flight. */
const ROWS_PER_THREAD = (TILE * THREADS_PER_ROW) / ROW_THREADS;

/** The tensor is `[B, tokens, heads, 4 · quads]`. */
export const ROW_UNIFORMS = { tokens: 'u32', heads: 'u32', quads: 'u32', tiles: 'u32' } as const;

export function rowUniforms([, tokens, heads, width]: readonly number[]): Record<keyof typeof ROW_UNIFORMS, number> {
  return { tokens, heads, quads: width / 4, tiles: Math.ceil(tokens / TILE) };
}

/** Declares `Terms`, which is what a row reduces to, and what `reduceRows` needs. */
export function rowDeclarations(hasDot: boolean): string {
  return wgsl`
    struct Terms {
      dot: f32,
      // The sum and the greatest of the magnitudes.
      norm: f32,
      most: f32,
    }
    // Its size decides how many workgroups share a multiprocessor, and so how many loads are in flight.
    var<workgroup> parts: array<array<f32, ${TILE * THREADS_PER_ROW}>, ${hasDot ? 2 : 1}>;
    fn addTerms(terms: Terms, product: f32, values: vec4f) -> Terms {
      let sizes = abs(values);
      let most = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
      return Terms(terms.dot + product, terms.norm + dot(sizes, vec4f(1.0)), max(terms.most, most));
    }
    fn finiteOrZero(x: f32) -> f32 {
      return select(0.0, abs(x), bitcast<u32>(x) << 1u < 0xff000000u);
    }`;
}

/** Names the workgroup's `batch`, `tile` and `head`. */
export const LOCATE_TILE: string = `
  let head = group % params.heads;
  let tile = group / params.heads % params.tiles;
  let batch = group / params.heads / params.tiles;`;

/**
 * Leaves in `row` the `dot` and `norm` of the tile's row number `thread`, or zeros in the threads beyond the tile; and as
 * `most`, the greatest finite magnitude that this thread met. Past the tensor's end its last row repeats.
 * Needs `addQuad(terms, index)`, which adds one vec4 of the tensor.
 */
export function reduceRows(hasDot: boolean): string {
  const sums = hasDot ? ['norm', 'dot'] : ['norm'];
  return wgsl`
    ${unroll(ROWS_PER_THREAD, (turn) => [
      `let token${turn} = tile * ${TILE}u + ${(turn * ROW_THREADS) / THREADS_PER_ROW}u + thread / ${THREADS_PER_ROW}u;`,
      `let first${turn} = ((batch * params.tokens + min(token${turn}, params.tokens - 1u)) * params.heads + head) * params.quads;`,
      `var part${turn} = Terms();`,
    ])}
    for (var quad = thread % ${THREADS_PER_ROW}u; quad < params.quads; quad += ${THREADS_PER_ROW}u) {
      ${unroll(ROWS_PER_THREAD, (turn) => `part${turn} = addQuad(part${turn}, first${turn} + quad);`)}
    }
    var row = Terms();
    ${unroll(ROWS_PER_THREAD, (turn) => [
      sums.map((sum, at) => `parts[${at}][${turn * ROW_THREADS}u + thread] = part${turn}.${sum};`),
      `row.most = max(row.most, finiteOrZero(part${turn}.most));`,
    ])}
    workgroupBarrier();
    if (thread < ${TILE}u) {
      for (var part = thread * ${THREADS_PER_ROW}u; part < (thread + 1u) * ${THREADS_PER_ROW}u; part++) {
        ${sums.map((sum, at) => `row.${sum} += parts[${at}][part];`)}
      }
    }`;
}
