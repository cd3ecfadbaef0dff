// Register-tiled matmul without tensor cores. Each thread keeps a square of accumulators. A K tile of both operands
// lies in shared memory as f32, M- and N-major, so that one load gives four of a thread's rows or columns. Each thread
// copies one 4 × 4 block of each K tile, and transposes it in registers if the operand is K-major.
import { isHalf, unroll } from '@wgops/core/internal';
import { defineShader, FLOAT_DTYPES, type Kernel, quadFunctions, wgsl } from '@wgops/core/kernel';
import type { MatmulSignature } from '../product.js';
import type { Tiling } from './launch.js';
import { multiply, type Tilings } from './multiply.js';
import {
  type Form,
  ifTileIsLeft,
  OPERANDS,
  type Operand,
  type ProductSource,
  productSource,
  type Tile,
} from './shader.js';

interface PortableShape {
  /** Threads along each side of the tile. */
  readonly side: number;
  /** vec4s along each side of a thread's accumulators. They lie `side` vec4s apart, against bank conflicts. */
  readonly vec4s: number;
}

type Config = Form & PortableShape;

const VECTOR_LENGTH = 4;

/** `blockK` is chosen so that a K tile has one 4 × 4 block for each thread. */
function tileOf({ side, vec4s }: PortableShape): Tile {
  return { rows: 4 * side * vec4s, columns: 4 * side * vec4s, blockK: (2 * side) / vec4s };
}

/** The first half of the threads load `a`, and the second `b`. `body` can use the block's `outer` and `inner`. */
function byOperand(config: Config, body: (name: Operand) => string): string {
  const { rows, blockK } = tileOf(config);
  const half = config.side ** 2 / 2;
  const [first, second] = OPERANDS.map((name) => {
    // Adjacent threads go along the contiguous axis, so that loads coalesce.
    const [fast, slow, blocks] = config.isKMajor[name] ? ['inner', 'outer', blockK / 4] : ['outer', 'inner', rows / 4];
    return wgsl`
      let ${fast} = thread % ${blocks}u * 4u;
      let ${slow} = thread % ${half}u / ${blocks}u * 4u;
      ${body(name)}`;
  });
  return wgsl`
    if (thread < ${half}u) {
      ${first}
    } else {
      ${second}
    }`;
}

/** The coordinates of stored row `row` of a thread's block, in the K tile at `k0`. */
function placeOf(config: Config, name: Operand, row: number): [outer: string, inner: string] {
  return config.isKMajor[name] ? [`outer + ${row}u`, 'k0 + inner'] : ['outer', `k0 + inner + ${row}u`];
}

/**
 * Both operands prefetch into the same registers. Beside an f32 operand, one of halves fills only two words of each.
 */
function isNarrow({ dtypes }: Config, name: Operand): boolean {
  return dtypes.a !== dtypes.b && isHalf(dtypes[name]);
}

/** Loads the K tile at `k0` into registers. The multiplications of the current tile hide the latency. */
function prefetchTile(config: Config): string {
  const fetch = (name: Operand, row: number): string =>
    `vector${row} = fetch_${name}(task, ${placeOf(config, name, row).join(', ')})${isNarrow(config, name) ? '.xyxy' : ''};`;
  return ifTileIsLeft(byOperand(config, (name) => unroll(4, (row) => fetch(name, row))));
}

function storeTileToSmem(config: Config): string {
  const stride = config.side * config.vec4s;
  return byOperand(config, (name) => {
    const vec4Of = (row: number): string =>
      `unpack_${name}(select(Vector(), vector${row}, ${placeOf(config, name, row)[1]} < task.end)${isNarrow(config, name) ? '.xy' : ''})`;
    const block = `mat4x4f(${[0, 1, 2, 3].map(vec4Of).join(', ')})`;
    return wgsl`
      let block = ${config.isKMajor[name] ? `transpose(${block})` : block};
      ${unroll(4, (row) => `${name}Tile[(inner + ${row}u) * ${stride}u + outer / 4u] = block[${row}];`)}`;
  });
}

/** `body` for each vec4 accumulator: `down` and `across` pick its 4 × 4 block, and `row` its row in that. */
function eachAccumulator(
  { vec4s }: Config,
  body: (acc: string, down: number, row: number, across: number) => string,
): string {
  return unroll(vec4s, (down) =>
    unroll(4, (row) => unroll(vec4s, (across) => body(`acc${4 * down + row}_${across}`, down, row, across))),
  );
}

function fmaTile(config: Config): string {
  const { side, vec4s } = config;
  const at = (start: string, v: number): string => `k * ${side * vec4s}u + ${v * side}u + ${start}`;
  return wgsl`
    for (var k = 0u; k < ${tileOf(config).blockK}u; k++) {
      ${unroll(vec4s, (v) => `let left${v} = aTile[${at('threadRow', v)}];`)}
      ${unroll(vec4s, (v) => `let right${v} = bTile[${at('threadColumn', v)}];`)}
      ${eachAccumulator(config, (acc, down, row, across) => `${acc} += left${down}[${row}] * right${across};`)}
    }`;
}

function portableSource(config: Config): ProductSource {
  const { side, vec4s, dtypes, resultDType } = config;
  const tile = tileOf(config);
  const store = (acc: string, down: number, row: number, across: number): string =>
    `storeVec4(task, 4u * threadRow + ${4 * down * side + row}u, 4u * threadColumn + ${4 * across * side}u, ${acc});`;
  return productSource(config, {
    tile,
    threads: side ** 2,
    vectorLength: VECTOR_LENGTH,
    declarations: wgsl`
      alias Vector = ${isHalf(dtypes.a) && isHalf(dtypes.b) ? 'vec2u' : 'vec4u'};
      ${OPERANDS.map((name) => `var<workgroup> ${name}Tile: array<vec4f, ${tile.blockK * side * vec4s}>;`)}
      ${quadFunctions(resultDType)}`,
    main: wgsl`
      let threadRow = thread / ${side}u % ${side}u;
      let threadColumn = thread % ${side}u;
      ${eachAccumulator(config, (acc) => `var ${acc} = vec4f();`)}
      ${unroll(4, (row) => `var vector${row} = Vector();`)}
      var k0 = task.start;
      ${prefetchTile(config)}
      while (k0 < task.end) {
        ${storeTileToSmem(config)}
        workgroupBarrier();
        k0 += ${tile.blockK}u;
        ${prefetchTile(config)}
        ${fmaTile(config)}
        workgroupBarrier();
      }
      ${eachAccumulator(config, store)}`,
  });
}

const portableShader = /* @__PURE__ */ defineShader('matmul portable', ([form, shape]: [Form, PortableShape]) =>
  portableSource({ ...form, ...shape }),
);

function portableTiling(shape: PortableShape): Tiling {
  return { tile: tileOf(shape), vectorLength: VECTOR_LENGTH, shader: (form) => portableShader([form, shape]) };
}

/** The large tile takes all 16 KiB of shared memory that WebGPU guarantees. */
const TILINGS: Tilings = {
  large: /* @__PURE__ */ portableTiling({ side: 16, vec4s: 2 }),
  small: /* @__PURE__ */ portableTiling({ side: 8, vec4s: 1 }),
  leastGroups: 88,
};

export const portableMatmul: Kernel<MatmulSignature> = {
  backend: 'wgsl',
  dtypes: FLOAT_DTYPES,
  variant: 'portable',
  run: (call) => multiply(call, TILINGS),
};
