// The last launch of a scaled product. It computes again, in f32, each result that underflow in f16 may have spoiled.
//
// An element that underflows is off by at most 2^-25 of its line's scale, and its term by that times the other line's
// largest element. An f32 accumulator may itself lose 2^-24 of S = Σ|a·b| with each term. So a result stands if neither
// of its lines underflows, or if S is at least 2^24 times that error. S is not known, but it is no less than the result,
// nor than any one term. Where the result is too small, as it is now and then by cancellation, two terms are tried:
// those of the row's largest element and of the column's. All these sizes are compared as exponent fields.
//
// A workgroup takes a square region, and leaves at once if none of its lines underflows. Otherwise it goes through it
// tile by tile, with a thread for each result. Only the results in doubt are replaced, so that the bits of each depend
// on its own row and column alone.
import type { Context, Tensor } from '@wgops/core';
import { isHalf, unroll } from '@wgops/core/internal';
import { defineShader, dispatch, reads, wgsl, writes } from '@wgops/core/kernel';
import { LINE_INDICES, PEAK_INDEX } from './ranges.js';
import { rootExponent } from './scaling.js';
import { type Form, OPERANDS, type Operand, operandSource, type ProductUniforms } from './shader.js';

type Config = Omit<Form, 'hasWholeQuads'>;

const ITEM_LENGTH = 4;
const TILE = 16;
const THREADS = TILE * TILE;
/** To redo a tile, this many threads share the inner axis for each of its 4 × 4 blocks. */
const LANES = 16;
/** Regions grow until there are so few that launching them costs nothing. A row of their tiles must fit a word's bits. */
const REGIONS = { mostGroups: 1024, mostSide: 32 * TILE };
/** No operand is staged in workgroup memory, so a flop takes longer here than in other kernels. */
const WATCHDOG_WEIGHT = 4;
/** Large terms excuse a result this many bits too small, where a term's error is 2^-10 of it. Outliers cancel further. */
const MOST_CANCELLED = 14;
/** The least power of two at which f16 holds all of a bf16's bits, or an f32 to f16's own precision. */
const LEAST_POWER = { bf16: -17, f32: -14 };

/** Declares `line_a(task, outer)`. */
function declareLine(name: Operand, config: Config): string {
  const dtype = config.dtypes[name];
  return wgsl`
    fn line_${name}(task: Task, outer: u32) -> Line {
      let range = ranges[lineOf_${name}(task, outer)];
      if (range.y == 0u) { return Line(NOTHING, NOTHING, 0u); }
      let scale = 2 * (i32(${rootExponent(name, config, 'range.x')}) - 127);
      let least = i32((0u - range.y) >> 24u) - 127;
      let underflows = ${dtype === 'f16' ? 'false' : `least - scale < ${LEAST_POWER[dtype]}`};
      return Line(select(NOTHING, scale - 25, underflows), i32(range.x >> 23u), ~range.x & ${PEAK_INDEX});
    }`;
}

/** Declares `block_a(task, outer, inner)`, whose columns are four lines at one inner index each, and `element_a`. */
function declareLoads(name: Operand, { alongInner }: Config): string {
  const quadAt = (outer: string, inner: string): string => `unpack_${name}(fetch_${name}(task, ${outer}, ${inner}))`;
  const stored = (at: number): string => {
    const [outer, inner] = alongInner[name] ? [`outer + ${at}u`, 'inner'] : ['outer', `inner + ${at}u`];
    return `select(vec4f(), ${quadAt(outer, inner)}, ${inner} < task.end),`;
  };
  return wgsl`
    fn block_${name}(task: Task, outer: u32, inner: u32) -> mat4x4f {
      let stored = mat4x4f(
        ${unroll(4, stored)}
      );
      return ${alongInner[name] ? 'transpose(stored)' : 'stored'};
    }
    fn element_${name}(task: Task, outer: u32, inner: u32) -> f32 {
      return ${alongInner[name] ? `${quadAt('outer', 'inner & ~3u')}[inner % 4u]` : `${quadAt('outer & ~3u', 'inner')}[outer % 4u]`};
    }`;
}

/** Declares `loadResult(index)` and `storeResult(index, value)`. Two threads may own the halves of one word. */
function declareResults({ resultDType }: Config): string {
  if (!isHalf(resultDType)) {
    return wgsl`
      fn loadResult(index: u32) -> f32 {
        return bitcast<f32>(atomicLoad(&out[index]));
      }
      fn storeResult(index: u32, value: f32) {
        atomicStore(&out[index], bitcast<u32>(value));
      }`;
  }
  return wgsl`
    fn loadResult(index: u32) -> f32 {
      return unpack_${resultDType}(atomicLoad(&out[index / 2u]) >> (index % 2u * 16u)).x;
    }
    fn storeResult(index: u32, value: f32) {
      let shift = index % 2u * 16u;
      atomicAnd(&out[index / 2u], 0xffff0000u >> shift);
      atomicOr(&out[index / 2u], pack_${resultDType}(vec2f(value, 0.0)) << shift);
    }`;
}

/** Declares the two tests of the result at `own` in a tile: `isSmall(task, own)` and `hasCancelled(task, own)`. */
function declareTests({ resultDType }: Config): string {
  // A sum this small cannot have lost a quarter of the least f16 in all its terms.
  const negligible = resultDType === 'f16' ? '124 - i32(firstLeadingBit(params.inner))' : '0';
  return wgsl`
    fn exponentOf(value: f32) -> i32 {
      return i32(extractBits(bitcast<u32>(value), 23u, 8u));
    }
    // The least S at which underflow costs a term no more than the accumulator may.
    fn sizeNeeded(row: Line, column: Line) -> i32 {
      return max(row.error + column.peak, column.error + row.peak) + 24;
    }
    // A NaN counts as tiny: it may be an infinity times an element that became zero.
    fn resultSize(task: Task, own: vec2u) -> i32 {
      let result = loadResult(indexOf(task, own));
      return select(max(exponentOf(result), ${negligible}), NOTHING / 2, isNan(result));
    }
    fn isSmall(task: Task, own: vec2u) -> bool {
      let isInside = (task.row + own.y < params.rows) & (task.column + own.x < params.columns);
      return isInside & (resultSize(task, own) < sizeNeeded(line_a(task, own.y), line_b(task, own.x)));
    }
    fn termSize(task: Task, own: vec2u, index: u32) -> i32 {
      let inner = min(index, params.inner - 1u);
      return exponentOf(element_a(task, own.y, inner) * element_b(task, own.x, inner));
    }
    fn hasCancelled(task: Task, own: vec2u) -> bool {
      let row = line_a(task, own.y);
      let column = line_b(task, own.x);
      let size = max(termSize(task, own, row.peakIndex), termSize(task, own, column.peakIndex));
      let needed = sizeNeeded(row, column);
      return size >= needed && resultSize(task, own) >= needed - ${MOST_CANCELLED};
    }`;
}

/** Declares `multiplyTile(task, thread, own)`, which all threads call, and which gives each its own result. */
const MULTIPLY_TILE = /* @__PURE__ */ wgsl`
  var<workgroup> laneSums: array<vec4f, ${THREADS}>;
  fn multiplyTile(task: Task, thread: u32, own: vec2u) -> f32 {
    let blocks = ${THREADS / LANES}u;
    let block = thread % blocks;
    // Each column of this is a row of the block.
    var sums = mat4x4f();
    for (var inner = thread / blocks * 4u; inner < task.end; inner += ${4 * LANES}u) {
      sums += block_b(task, block % 4u * 4u, inner) * transpose(block_a(task, block / 4u * 4u, inner));
    }
    var total = 0.0;
    for (var row = 0u; row < 4u; row++) {
      laneSums[thread] = sums[0];
      sums = mat4x4f(sums[1], sums[2], sums[3], sums[0]);
      workgroupBarrier();
      if (own.y % 4u == row) {
        for (var at = own.y / 4u * 4u + own.x / 4u; at < ${THREADS}u; at += blocks) { total += laneSums[at][own.x % 4u]; }
      }
      workgroupBarrier();
    }
    return total;
  }`;

const redoShader = /* @__PURE__ */ defineShader('matmul redo', (config: Config) => {
  const { bindings, uniforms, declarations } = operandSource(config, ITEM_LENGTH);
  return {
    bindings: { ...bindings, ranges: reads('vec2u'), out: writes('atomic<u32>') },
    uniforms: { ...uniforms, side: 'u32' } as const,
    threads: THREADS,
    declarations: wgsl`
      ${declarations}
      ${LINE_INDICES}
      // The exponent of zero.
      const NOTHING = -2000;
      struct Line {
        // No element is off by more than 2^error, or as large as 2^(peak - 127).
        error: i32,
        peak: i32,
        peakIndex: u32,
      }
      var<workgroup> anyUnderflows: atomic<u32>;
      // A bit for each tile of the row in which any result is in doubt.
      var<workgroup> pending: atomic<u32>;
      fn tileOf(region: Task, row: u32, across: u32) -> Task {
        var task = region;
        task.row = row;
        task.column += across * ${TILE}u;
        return task;
      }
      fn indexOf(task: Task, own: vec2u) -> u32 {
        let row = task.plane * params.rows + min(task.row + own.y, params.rows - 1u);
        return row * params.columns + min(task.column + own.x, params.columns - 1u);
      }
      ${OPERANDS.map((name) => [declareLine(name, config), declareLoads(name, config)])}
      ${declareResults(config)}
      ${declareTests(config)}
      ${MULTIPLY_TILE}`,
    main: wgsl`
      let down = (params.rows + params.side - 1u) / params.side;
      let across = (params.columns + params.side - 1u) / params.side;
      let item = group / (down * across);
      let region = Task(
        item, group / across % down * params.side, group % across * params.side,
        0u, params.inner, item * params.aStride, item * params.bStride);
      for (var outer = thread; outer < params.side; outer += ${THREADS}u) {
        if (max(line_a(region, outer).error, line_b(region, outer).error) > NOTHING) { atomicStore(&anyUnderflows, 1u); }
      }
      if (workgroupUniformLoad(&anyUnderflows) == 0u) { return; }

      let own = vec2u(thread % ${TILE}u, thread / ${TILE}u);
      let tiles = (min(params.side, params.columns - region.column) + ${TILE - 1}u) / ${TILE}u;
      for (var row = region.row; row < min(region.row + params.side, params.rows); row += ${TILE}u) {
        var doubts = 0u;
        for (var tile = 0u; tile < tiles; tile++) { doubts |= u32(isSmall(tileOf(region, row, tile), own)) << tile; }
        for (var left = doubts; left != 0u; left &= left - 1u) {
          let tile = firstTrailingBit(left);
          if (hasCancelled(tileOf(region, row, tile), own)) { doubts ^= 1u << tile; }
        }
        if (doubts != 0u) { atomicOr(&pending, doubts); }
        for (var left = workgroupUniformLoad(&pending); left != 0u; left &= left - 1u) {
          if (thread == 0u) { atomicStore(&pending, 0u); }
          let tile = firstTrailingBit(left);
          let task = tileOf(region, row, tile);
          let result = multiplyTile(task, thread, own);
          if (extractBits(doubts, tile, 1u) == 1u) { storeResult(indexOf(task, own), result); }
        }
      }`,
  };
});

/** Replaces the results in `out` that the underflow of a scaled operand may have spoiled. */
export function redoUnderflows(
  context: Context,
  { dtypes, alongInner, hasWholeItems }: Form,
  bindings: Record<Operand | 'ranges' | 'out', Tensor>,
  uniforms: ProductUniforms,
): void {
  const { count, rows, columns, inner } = uniforms;
  const regionsOf = (side: number): number => count * Math.ceil(rows / side) * Math.ceil(columns / side);
  const mostSide = Math.min(REGIONS.mostSide, Math.max(rows, columns));
  let side = TILE;
  while (side < mostSide && regionsOf(side) > REGIONS.mostGroups) side *= 2;
  const config = { dtypes, alongInner, hasWholeItems, resultDType: bindings.out.dtype } as Config;
  dispatch(context, redoShader(config), {
    bindings,
    uniforms: { ...uniforms, side },
    groups: regionsOf(side),
    flopsPerGroup: WATCHDOG_WEIGHT * 2 * Math.min(side, rows + TILE) * Math.min(side, columns + TILE) * inner,
  });
}
