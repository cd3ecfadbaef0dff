// A few rows times a matrix, which takes as long as reading the matrix does. So nothing is staged: each thread loads
// 4 × 4 blocks of it straight into registers, and the lanes that share four columns add up their sums at the end.
import { unroll } from '@wgops/core/internal';
import { defineShader, quadFunctions, wgsl } from '@wgops/core/kernel';
import type { Product } from '../product.js';
import type { Tiling } from './launch.js';
import { type Form, itemType, type Operand, type ProductSource, productSource, type Tile } from './shader.js';

interface ThinShape {
  readonly rows: number;
  /** Threads along the inner axis. The others lie across the columns. */
  readonly lanes: number;
}

type Config = Form & ThinShape;

const THREADS = 256;
const ITEM_LENGTH = 4;
const MOST_ROWS = 4;
/** Most threads go along the stored rows of `b`, unless those are too short for them. */
const LANES = { along: 64, across: 16 };
/** A thread has few loads in flight, so it takes four workgroups for each of an H200's multiprocessors. */
const FULL_GRID = 528;

function tileOf({ rows, lanes }: ThinShape): Tile {
  return { rows, columns: (4 * THREADS) / lanes, step: 4 * lanes };
}

/** Adds the block at `outer` and `inner` to the sums. Its columns are the stored rows of `b`. */
function multiplyBlock({ rows, dtypes, alongInner }: Config): string {
  const quadOf = (name: Operand, outer: string, inner: string): string =>
    `unpack_${name}(select(${itemType(dtypes[name], ITEM_LENGTH)}(), fetch_${name}(task, ${outer}, ${inner}), ${inner} < task.end))`;
  const stored = (at: number): string =>
    alongInner.b ? quadOf('b', `outer + ${at}u`, 'inner') : quadOf('b', 'outer', `inner + ${at}u`);
  return wgsl`
    let block = mat4x4f(
      ${unroll(4, (at) => `${stored(at)},`)}
    );
    ${unroll(rows, (row) => `let left${row} = ${quadOf('a', `${row}u`, 'inner')};`)}
    ${unroll(rows, (row) => `sum${row} += ${alongInner.b ? `left${row} * block` : `block * left${row}`};`)}`;
}

/** Declares `sumLanes(quad, lane, own)`, which leaves the total with the first lane. */
function declareLaneSum({ lanes }: Config): string {
  return wgsl`
    var<workgroup> laneSums: array<vec4f, ${THREADS}>;
    fn sumLanes(quad: u32, lane: u32, own: vec4f) -> vec4f {
      var total = own;
      for (var half = ${lanes / 2}u; half > 0u; half /= 2u) {
        if (lane >= half && lane < 2u * half) { laneSums[quad * ${lanes}u + lane] = total; }
        workgroupBarrier();
        if (lane < half) { total += laneSums[quad * ${lanes}u + lane + half]; }
      }
      workgroupBarrier();
      return total;
    }`;
}

function thinSource(config: Config): ProductSource {
  const { rows, lanes, resultDType, alongInner } = config;
  const tile = tileOf(config);
  // Neighbouring threads take neighbours in a stored row.
  const [fast, slow, count] = alongInner.b ? ['lane', 'quad', lanes] : ['quad', 'lane', THREADS / lanes];
  return productSource(config, {
    tile,
    threads: THREADS,
    itemLength: ITEM_LENGTH,
    declarations: [quadFunctions(resultDType), declareLaneSum(config)],
    // Every lane takes as many steps, which measured faster than leaving the loop early.
    main: wgsl`
      let ${fast} = thread % ${count}u;
      let ${slow} = thread / ${count}u;
      let outer = 4u * quad;
      ${unroll(rows, (row) => `var sum${row} = vec4f();`)}
      for (var next = task.start; next < task.end; next += ${tile.step}u) {
        let inner = next + 4u * lane;
        ${multiplyBlock(config)}
      }
      ${unroll(rows, (row) => `sum${row} = sumLanes(quad, lane, sum${row});`)}
      if (lane > 0u) { return; }
      ${unroll(rows, (row) => `storeQuad(task, ${row}u, outer, sum${row});`)}`,
  });
}

const thinShader = /* @__PURE__ */ defineShader('matmul thin', ([form, shape]: [Form, ThinShape]) =>
  thinSource({ ...form, ...shape }),
);

/** The tiling for a product of so few rows, if it is one. Each row of `a` must be stored in one piece. */
export function thinTiling({ rows, inner, columns, a, b }: Product): Tiling | undefined {
  if (rows > (a.transposed ? 1 : MOST_ROWS)) return undefined;
  const isAlong = (b.transposed || columns === 1) && inner >= ITEM_LENGTH * LANES.along;
  const shape = { rows: rows === 1 ? 1 : MOST_ROWS, lanes: isAlong ? LANES.along : LANES.across };
  const shader: Tiling['shader'] = (form) => thinShader([form, shape]);
  return { tile: tileOf(shape), itemLength: ITEM_LENGTH, fullGrid: FULL_GRID, shader };
}
