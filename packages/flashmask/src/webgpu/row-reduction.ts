// The loop of `preprocess.ts` and `magnitudes.ts`. A workgroup reduces each row of one tile of one head, at the speed of memory.
import { unroll } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { TILE } from '../plan/layout.js';

export const ROW_THREADS = 256;
/** Enough that each load of theirs covers a whole memory transaction. */
const THREADS_PER_ROW = 8;
/** Rows that a thread has at once, which keeps several loads in flight. */
const ROWS_PER_THREAD = (TILE * THREADS_PER_ROW) / ROW_THREADS;

/** The tensor is `[B, tokens, heads, 4 · vec4s]`. */
export const ROW_UNIFORMS = { tokens: 'u32', heads: 'u32', vec4s: 'u32', tiles: 'u32' } as const;

export function rowUniforms([, tokens, heads, width]: readonly number[]): Record<keyof typeof ROW_UNIFORMS, number> {
  return { tokens, heads, vec4s: width / 4, tiles: Math.ceil(tokens / TILE) };
}

/** Declares `Terms`, which is what a row reduces to, and what `reduceRows` needs. */
export function rowDeclarations(hasDot: boolean): string {
  return wgsl`
    struct Terms {
      dot: f32,
      // The sum and the greatest of the magnitudes.
      norm: f32,
      amax: f32,
    }
    // Its size sets the occupancy, and so how many loads are in flight.
    var<workgroup> parts: array<array<f32, ${TILE * THREADS_PER_ROW}>, ${hasDot ? 2 : 1}>;
    fn addTerms(terms: Terms, product: f32, values: vec4f) -> Terms {
      let sizes = abs(values);
      let amax = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
      return Terms(terms.dot + product, terms.norm + dot(sizes, vec4f(1.0)), max(terms.amax, amax));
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
 * `amax`, the greatest finite magnitude that this thread met. Past the tensor's end its last row repeats.
 * Needs `addVec4(terms, index)`, which adds one vec4 of the tensor, and if that `isPaged`, `storedToken`.
 */
export function reduceRows(hasDot: boolean, isPaged: boolean = false): string {
  const sums = hasDot ? ['norm', 'dot'] : ['norm'];
  return wgsl`
    ${unroll(ROWS_PER_THREAD, (round) => [
      `let token${round} = tile * ${TILE}u + ${(round * ROW_THREADS) / THREADS_PER_ROW}u + thread / ${THREADS_PER_ROW}u;`,
      `let first${round} = (${isPaged ? 'storedToken' : ''}(batch * params.tokens + min(token${round}, params.tokens - 1u)) * params.heads + head) * params.vec4s;`,
      `var part${round} = Terms();`,
    ])}
    for (var column = thread % ${THREADS_PER_ROW}u; column < params.vec4s; column += ${THREADS_PER_ROW}u) {
      ${unroll(ROWS_PER_THREAD, (round) => `part${round} = addVec4(part${round}, first${round} + column);`)}
    }
    var row = Terms();
    ${unroll(ROWS_PER_THREAD, (round) => [
      sums.map((sum, at) => `parts[${at}][${round * ROW_THREADS}u + thread] = part${round}.${sum};`),
      `row.amax = max(row.amax, finiteOrZero(part${round}.amax));`,
    ])}
    workgroupBarrier();
    if (thread < ${TILE}u) {
      for (var part = thread * ${THREADS_PER_ROW}u; part < (thread + 1u) * ${THREADS_PER_ROW}u; part++) {
        ${sums.map((sum, at) => `row.${sum} += parts[${at}][part];`)}
      }
    }`;
}
