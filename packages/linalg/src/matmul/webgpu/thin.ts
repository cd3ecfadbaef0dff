// GEMV, and products of up to four rows, which are bound by reading `b`. So nothing is staged in shared memory: each
// thread loads 4 × 4 blocks of `b` into registers, and the lanes that split K for four columns reduce at the end.
import { unroll } from '@wgops/core/internal';
import { defineShader, quadFunctions, wgsl } from '@wgops/core/kernel';
import type { Product } from '../product.js';
import type { Tiling } from './launch.js';
import { type Form, type Operand, type ProductSource, productSource, type Tile, vectorType } from './shader.js';

interface ThinShape {
  readonly rows: number;
  /** Threads along K. The others lie along N. */
  readonly lanes: number;
}

type Config = Form & ThinShape;

const THREADS = 256;
const VECTOR_LENGTH = 4;
const MOST_ROWS = 4;
/** Most threads go along the contiguous axis of `b`, unless that is too short for them. */
const LANES = { along: 64, across: 16 };
/** A thread has few loads in flight, so it takes four workgroups for each of an H200's multiprocessors. */
const FULL_GRID = 528;

function tileOf({ rows, lanes }: ThinShape): Tile {
  return { rows, columns: (4 * THREADS) / lanes, blockK: 4 * lanes };
}

/** Accumulates the 4 × 4 block of `b` at `outer` and `inner`. The columns of `block` are stored rows of `b`. */
function multiplyBlock({ rows, dtypes, isKMajor }: Config): string {
  const vec4Of = (name: Operand, outer: string, inner: string): string =>
    `unpack_${name}(select(${vectorType(dtypes[name], VECTOR_LENGTH)}(), fetch_${name}(task, ${outer}, ${inner}), ${inner} < task.end))`;
  const stored = (at: number): string =>
    isKMajor.b ? vec4Of('b', `outer + ${at}u`, 'inner') : vec4Of('b', 'outer', `inner + ${at}u`);
  return wgsl`
    let block = mat4x4f(
      ${unroll(4, (at) => `${stored(at)},`)}
    );
    ${unroll(rows, (row) => `let left${row} = ${vec4Of('a', `${row}u`, 'inner')};`)}
    ${unroll(rows, (row) => `acc${row} += ${isKMajor.b ? `left${row} * block` : `block * left${row}`};`)}`;
}

/** Declares `sumLanes(v, lane, partial)`, which leaves the total with the first lane. */
function declareLaneSum({ lanes }: Config): string {
  return wgsl`
    var<workgroup> laneSums: array<vec4f, ${THREADS}>;
    fn sumLanes(v: u32, lane: u32, partial: vec4f) -> vec4f {
      var total = partial;
      for (var half = ${lanes / 2}u; half > 0u; half /= 2u) {
        if (lane >= half && lane < 2u * half) { laneSums[v * ${lanes}u + lane] = total; }
        workgroupBarrier();
        if (lane < half) { total += laneSums[v * ${lanes}u + lane + half]; }
      }
      workgroupBarrier();
      return total;
    }`;
}

function thinSource(config: Config): ProductSource {
  const { rows, lanes, resultDType, isKMajor } = config;
  const tile = tileOf(config);
  // Adjacent threads go along the contiguous axis, so that loads coalesce.
  const [fast, slow, count] = isKMajor.b ? ['lane', 'v', lanes] : ['v', 'lane', THREADS / lanes];
  return productSource(config, {
    tile,
    threads: THREADS,
    vectorLength: VECTOR_LENGTH,
    declarations: [quadFunctions(resultDType), declareLaneSum(config)],
    // Every lane runs every iteration, which measured faster than leaving the loop early.
    main: wgsl`
      let ${fast} = thread % ${count}u;
      let ${slow} = thread / ${count}u;
      let outer = 4u * v;
      ${unroll(rows, (row) => `var acc${row} = vec4f();`)}
      for (var k0 = task.start; k0 < task.end; k0 += ${tile.blockK}u) {
        let inner = k0 + 4u * lane;
        ${multiplyBlock(config)}
      }
      ${unroll(rows, (row) => `acc${row} = sumLanes(v, lane, acc${row});`)}
      if (lane > 0u) { return; }
      ${unroll(rows, (row) => `storeVec4(task, ${row}u, outer, acc${row});`)}`,
  });
}

const thinShader = /* @__PURE__ */ defineShader('matmul thin', ([form, shape]: [Form, ThinShape]) =>
  thinSource({ ...form, ...shape }),
);

/** The tiling for a product of so few rows, if it is one. Each row of `a` must be stored in one piece. */
export function thinTiling({ rows, inner, columns, a, b }: Product): Tiling | undefined {
  if (rows > (a.transposed ? 1 : MOST_ROWS)) return undefined;
  const isAlong = (b.transposed || columns === 1) && inner >= VECTOR_LENGTH * LANES.along;
  const shape = { rows: rows === 1 ? 1 : MOST_ROWS, lanes: isAlong ? LANES.along : LANES.across };
  const shader: Tiling['shader'] = (form) => thinShader([form, shape]);
  return { tile: tileOf(shape), vectorLength: VECTOR_LENGTH, fullGrid: FULL_GRID, shader };
}
