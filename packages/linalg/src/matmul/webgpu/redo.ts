// The last launch of a scaled product. It recomputes in f32 each result that underflow in f16 may have corrupted.
//
// An element that underflows is off by at most 2^-25 of its line's scale, and its term by that times the other line's
// amax. An f32 accumulator may itself lose 2^-24 of S = Σ|a·b| with each term. So a result is kept if neither of its
// lines underflows, or if S is at least 2^24 times that error. S is not known, but it is no less than |result|, nor
// than any one term. Where the result is too small, as it may be by cancellation, two terms are tried: those at the
// row's amax and at the column's. All these magnitudes are compared as exponent fields.
//
// A workgroup takes a square region, and exits at once if none of its lines underflows. Otherwise it goes through it
// tile by tile, with a thread for each result. Only the suspect results are replaced, so that the bits of each depend
// on its own row and column alone.
import type { Context, Tensor } from '@wgops/core';
import { isHalf, unroll } from '@wgops/core/internal';
import { defineShader, dispatch, reads, wgsl, writes } from '@wgops/core/kernel';
import { AMAX_INDEX, LINE_INDICES } from './ranges.js';
import { sqrtScaleExponent } from './scaling.js';
import { type Form, OPERANDS, type Operand, operandSource, type ProductUniforms } from './shader.js';

type Config = Omit<Form, 'hasWholeVec4s'>;

const VECTOR_LENGTH = 4;
const TILE = 16;
const THREADS = TILE * TILE;
/** To recompute a tile, this many threads split K for each of its 4 × 4 blocks. */
const LANES = 16;
/** Regions grow until there are at most `mostGroups`. A row of a region's tiles must fit a 32-bit mask. */
const REGIONS = { mostGroups: 1024, mostSide: 32 * TILE };
/** No operand is staged in shared memory, so a flop takes longer here than in other kernels. */
const WATCHDOG_WEIGHT = 4;
/**
 * A large term clears a result that is up to this many bits too small, where a term's error is 2^-10 of the result. One
 * that has cancelled further is recomputed.
 */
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
      let scale = 2 * (i32(${sqrtScaleExponent(name, config, 'range.x')}) - 127);
      let amin = i32((0u - range.y) >> 24u) - 127;
      let underflows = ${dtype === 'f16' ? 'false' : `amin - scale < ${LEAST_POWER[dtype]}`};
      return Line(select(NOTHING, scale - 25, underflows), i32(range.x >> 23u), ~range.x & ${AMAX_INDEX});
    }`;
}

/** Declares `block_a(task, outer, inner)`, whose columns are four lines at one inner index each, and `element_a`. */
function declareLoads(name: Operand, { isKMajor }: Config): string {
  const vec4At = (outer: string, inner: string): string => `unpack_${name}(fetch_${name}(task, ${outer}, ${inner}))`;
  const stored = (at: number): string => {
    const [outer, inner] = isKMajor[name] ? [`outer + ${at}u`, 'inner'] : ['outer', `inner + ${at}u`];
    return `select(vec4f(), ${vec4At(outer, inner)}, ${inner} < task.end),`;
  };
  return wgsl`
    fn block_${name}(task: Task, outer: u32, inner: u32) -> mat4x4f {
      let stored = mat4x4f(
        ${unroll(4, stored)}
      );
      return ${isKMajor[name] ? 'transpose(stored)' : 'stored'};
    }
    fn element_${name}(task: Task, outer: u32, inner: u32) -> f32 {
      return ${isKMajor[name] ? `${vec4At('outer', 'inner & ~3u')}[inner % 4u]` : `${vec4At('outer & ~3u', 'inner')}[outer % 4u]`};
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

/** Declares the two tests of the result at `coord` in a tile: `isSmall(task, coord)` and `hasCancelled(task, coord)`. */
function declareTests({ resultDType }: Config): string {
  // If `sizeNeeded` is no more than this, all K terms together lose under a quarter of the least f16.
  const negligible = resultDType === 'f16' ? '124 - i32(firstLeadingBit(params.inner))' : '0';
  return wgsl`
    fn exponentOf(value: f32) -> i32 {
      return i32(extractBits(bitcast<u32>(value), 23u, 8u));
    }
    // The least S at which underflow costs a term no more than the accumulator may.
    fn sizeNeeded(row: Line, column: Line) -> i32 {
      return max(row.error + column.amax, column.error + row.amax) + 24;
    }
    // A NaN counts as tiny: it may be an infinity times an element that became zero.
    fn resultSize(task: Task, coord: vec2u) -> i32 {
      let result = loadResult(indexOf(task, coord));
      return select(max(exponentOf(result), ${negligible}), NOTHING / 2, isNan(result));
    }
    fn isSmall(task: Task, coord: vec2u) -> bool {
      let isInside = (task.row + coord.y < params.rows) & (task.column + coord.x < params.columns);
      return isInside & (resultSize(task, coord) < sizeNeeded(line_a(task, coord.y), line_b(task, coord.x)));
    }
    fn termSize(task: Task, coord: vec2u, index: u32) -> i32 {
      let inner = min(index, params.inner - 1u);
      return exponentOf(element_a(task, coord.y, inner) * element_b(task, coord.x, inner));
    }
    fn hasCancelled(task: Task, coord: vec2u) -> bool {
      let row = line_a(task, coord.y);
      let column = line_b(task, coord.x);
      let size = max(termSize(task, coord, row.amaxIndex), termSize(task, coord, column.amaxIndex));
      let needed = sizeNeeded(row, column);
      return size >= needed && resultSize(task, coord) >= needed - ${MOST_CANCELLED};
    }`;
}

/** Declares `multiplyTile(task, thread, coord)`, which all threads call, and which gives each its own result. */
const MULTIPLY_TILE = /* @__PURE__ */ wgsl`
  var<workgroup> laneSums: array<vec4f, ${THREADS}>;
  fn multiplyTile(task: Task, thread: u32, coord: vec2u) -> f32 {
    let blocks = ${THREADS / LANES}u;
    let block = thread % blocks;
    // Each column of this is a row of the block.
    var acc = mat4x4f();
    for (var inner = thread / blocks * 4u; inner < task.end; inner += ${4 * LANES}u) {
      acc += block_b(task, block % 4u * 4u, inner) * transpose(block_a(task, block / 4u * 4u, inner));
    }
    var total = 0.0;
    for (var row = 0u; row < 4u; row++) {
      laneSums[thread] = acc[0];
      acc = mat4x4f(acc[1], acc[2], acc[3], acc[0]);
      workgroupBarrier();
      if (coord.y % 4u == row) {
        for (var at = coord.y / 4u * 4u + coord.x / 4u; at < ${THREADS}u; at += blocks) { total += laneSums[at][coord.x % 4u]; }
      }
      workgroupBarrier();
    }
    return total;
  }`;

const redoShader = /* @__PURE__ */ defineShader('matmul redo', (config: Config) => {
  const { bindings, uniforms, declarations } = operandSource(config, VECTOR_LENGTH);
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
        // No element is off by more than 2^error, or as large as 2^(amax - 127).
        error: i32,
        amax: i32,
        amaxIndex: u32,
      }
      var<workgroup> anyUnderflows: atomic<u32>;
      // A bit for each tile of the row that has a suspect result.
      var<workgroup> pending: atomic<u32>;
      fn tileOf(region: Task, row: u32, across: u32) -> Task {
        var task = region;
        task.row = row;
        task.column += across * ${TILE}u;
        return task;
      }
      fn indexOf(task: Task, coord: vec2u) -> u32 {
        let row = task.plane * params.rows + min(task.row + coord.y, params.rows - 1u);
        return row * params.columns + min(task.column + coord.x, params.columns - 1u);
      }
      ${OPERANDS.map((name) => [declareLine(name, config), declareLoads(name, config)])}
      ${declareResults(config)}
      ${declareTests(config)}
      ${MULTIPLY_TILE}`,
    main: wgsl`
      let down = (params.rows + params.side - 1u) / params.side;
      let across = (params.columns + params.side - 1u) / params.side;
      let batch = group / (down * across);
      let region = Task(
        batch, group / across % down * params.side, group % across * params.side,
        0u, params.inner, batch * params.aStride, batch * params.bStride);
      for (var outer = thread; outer < params.side; outer += ${THREADS}u) {
        if (max(line_a(region, outer).error, line_b(region, outer).error) > NOTHING) { atomicStore(&anyUnderflows, 1u); }
      }
      if (workgroupUniformLoad(&anyUnderflows) == 0u) { return; }

      let coord = vec2u(thread % ${TILE}u, thread / ${TILE}u);
      let tiles = (min(params.side, params.columns - region.column) + ${TILE - 1}u) / ${TILE}u;
      for (var row = region.row; row < min(region.row + params.side, params.rows); row += ${TILE}u) {
        var suspects = 0u;
        for (var tile = 0u; tile < tiles; tile++) { suspects |= u32(isSmall(tileOf(region, row, tile), coord)) << tile; }
        for (var left = suspects; left != 0u; left &= left - 1u) {
          let tile = firstTrailingBit(left);
          if (hasCancelled(tileOf(region, row, tile), coord)) { suspects ^= 1u << tile; }
        }
        if (suspects != 0u) { atomicOr(&pending, suspects); }
        for (var left = workgroupUniformLoad(&pending); left != 0u; left &= left - 1u) {
          if (thread == 0u) { atomicStore(&pending, 0u); }
          let tile = firstTrailingBit(left);
          let task = tileOf(region, row, tile);
          let result = multiplyTile(task, thread, coord);
          if (extractBits(suspects, tile, 1u) == 1u) { storeResult(indexOf(task, coord), result); }
        }
      }`,
  };
});

/** Replaces the results in `out` that the underflow of a scaled operand may have spoiled. */
export function redoUnderflows(
  context: Context,
  { dtypes, isKMajor, hasWholeVectors }: Form,
  bindings: Record<Operand | 'ranges' | 'out', Tensor>,
  uniforms: ProductUniforms,
): void {
  const { count, rows, columns, inner } = uniforms;
  const regionsOf = (side: number): number => count * Math.ceil(rows / side) * Math.ceil(columns / side);
  const mostSide = Math.min(REGIONS.mostSide, Math.max(rows, columns));
  let side = TILE;
  while (side < mostSide && regionsOf(side) > REGIONS.mostGroups) side *= 2;
  const config = { dtypes, isKMajor, hasWholeVectors, resultDType: bindings.out.dtype } as Config;
  dispatch(context, redoShader(config), {
    bindings,
    uniforms: { ...uniforms, side },
    groups: regionsOf(side),
    flopsPerGroup: WATCHDOG_WEIGHT * 2 * Math.min(side, rows + TILE) * Math.min(side, columns + TILE) * inner,
  });
}
