// Each thread keeps a square of the tile's sums in registers. A step of both operands lies in workgroup memory as f32,
// with the outer axis along its rows, so that one load gives four of a thread's rows or columns. Each thread brings in
// one 4 × 4 block a step, and turns it in registers if the operand is stored the other way.
import { isHalf, unroll } from '@wgops/core/internal';
import { defineShader, FLOAT_DTYPES, type Kernel, quadFunctions, wgsl } from '@wgops/core/kernel';
import type { MatmulSignature } from '../product.js';
import type { Tiling } from './launch.js';
import { multiply, type Tilings } from './multiply.js';
import {
  type Form,
  ifStepIsLeft,
  OPERANDS,
  type Operand,
  type ProductSource,
  productSource,
  type Tile,
} from './shader.js';

interface PortableShape {
  /** Threads along each side of the tile. */
  readonly side: number;
  /** Quads along each side of a thread's sums. They lie `side` quads apart, so that neighbours read neighbours. */
  readonly quads: number;
}

type Config = Form & PortableShape;

const ITEM_LENGTH = 4;

/** The step follows from there being as many blocks as threads. */
function tileOf({ side, quads }: PortableShape): Tile {
  return { rows: 4 * side * quads, columns: 4 * side * quads, step: (2 * side) / quads };
}

/** The first half of the threads bring in `a`, and the second `b`. `body` has the block's `outer` and `inner`. */
function byHalves(config: Config, body: (name: Operand) => string): string {
  const { rows, step } = tileOf(config);
  const half = config.side ** 2 / 2;
  const [first, second] = OPERANDS.map((name) => {
    // Neighbouring threads take neighbours in a stored row.
    const [fast, slow, blocks] = config.alongInner[name] ? ['inner', 'outer', step / 4] : ['outer', 'inner', rows / 4];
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

/** Where stored row `row` of a thread's block is, in the step at `next`. */
function placeOf(config: Config, name: Operand, row: number): [outer: string, inner: string] {
  return config.alongInner[name] ? [`outer + ${row}u`, 'next + inner'] : ['outer', `next + inner + ${row}u`];
}

/** The operands' items share registers. Beside an f32 operand, one of halves fills only two words of each. */
function isNarrow({ dtypes }: Config, name: Operand): boolean {
  return dtypes.a !== dtypes.b && isHalf(dtypes[name]);
}

/** Loads the step at `next` into registers. The multiplications that follow hide the latency. */
function fetchStep(config: Config): string {
  const fetch = (name: Operand, row: number): string =>
    `item${row} = fetch_${name}(task, ${placeOf(config, name, row).join(', ')})${isNarrow(config, name) ? '.xyxy' : ''};`;
  return ifStepIsLeft(byHalves(config, (name) => unroll(4, (row) => fetch(name, row))));
}

function stageStep(config: Config): string {
  const stride = config.side * config.quads;
  return byHalves(config, (name) => {
    const quadOf = (row: number): string =>
      `unpack_${name}(select(Item(), item${row}, ${placeOf(config, name, row)[1]} < task.end)${isNarrow(config, name) ? '.xy' : ''})`;
    const block = `mat4x4f(${[0, 1, 2, 3].map(quadOf).join(', ')})`;
    return wgsl`
      let block = ${config.alongInner[name] ? `transpose(${block})` : block};
      ${unroll(4, (row) => `${name}Step[(inner + ${row}u) * ${stride}u + outer / 4u] = block[${row}];`)}`;
  });
}

/** `body` for each quad of a thread's sums, with the quad of rows that it is in, its row there, and its quad of columns. */
function eachSum({ quads }: Config, body: (sum: string, down: number, row: number, across: number) => string): string {
  return unroll(quads, (down) =>
    unroll(4, (row) => unroll(quads, (across) => body(`sum${4 * down + row}_${across}`, down, row, across))),
  );
}

function multiplyStep(config: Config): string {
  const { side, quads } = config;
  const at = (own: string, quad: number): string => `k * ${side * quads}u + ${quad * side}u + ${own}`;
  return wgsl`
    for (var k = 0u; k < ${tileOf(config).step}u; k++) {
      ${unroll(quads, (quad) => `let left${quad} = aStep[${at('ownRow', quad)}];`)}
      ${unroll(quads, (quad) => `let right${quad} = bStep[${at('ownColumn', quad)}];`)}
      ${eachSum(config, (sum, down, row, across) => `${sum} += left${down}[${row}] * right${across};`)}
    }`;
}

function portableSource(config: Config): ProductSource {
  const { side, quads, dtypes, resultDType } = config;
  const tile = tileOf(config);
  const store = (sum: string, down: number, row: number, across: number): string =>
    `storeQuad(task, 4u * ownRow + ${4 * down * side + row}u, 4u * ownColumn + ${4 * across * side}u, ${sum});`;
  return productSource(config, {
    tile,
    threads: side ** 2,
    itemLength: ITEM_LENGTH,
    declarations: wgsl`
      alias Item = ${isHalf(dtypes.a) && isHalf(dtypes.b) ? 'vec2u' : 'vec4u'};
      ${OPERANDS.map((name) => `var<workgroup> ${name}Step: array<vec4f, ${tile.step * side * quads}>;`)}
      ${quadFunctions(resultDType)}`,
    main: wgsl`
      let ownRow = thread / ${side}u % ${side}u;
      let ownColumn = thread % ${side}u;
      ${eachSum(config, (sum) => `var ${sum} = vec4f();`)}
      ${unroll(4, (row) => `var item${row} = Item();`)}
      var next = task.start;
      ${fetchStep(config)}
      while (next < task.end) {
        ${stageStep(config)}
        workgroupBarrier();
        next += ${tile.step}u;
        ${fetchStep(config)}
        ${multiplyStep(config)}
        workgroupBarrier();
      }
      ${eachSum(config, store)}`,
  });
}

const portableShader = /* @__PURE__ */ defineShader('matmul portable', ([form, shape]: [Form, PortableShape]) =>
  portableSource({ ...form, ...shape }),
);

function portableTiling(shape: PortableShape): Tiling {
  return { tile: tileOf(shape), itemLength: ITEM_LENGTH, shader: (form) => portableShader([form, shape]) };
}

/** The large takes all the workgroup memory that WebGPU promises. */
const TILINGS: Tilings = {
  large: /* @__PURE__ */ portableTiling({ side: 16, quads: 2 }),
  small: /* @__PURE__ */ portableTiling({ side: 8, quads: 1 }),
  leastGroups: 88,
};

export const portableMatmul: Kernel<MatmulSignature> = {
  backend: 'wgsl',
  dtypes: FLOAT_DTYPES,
  variant: 'portable',
  run: (call) => multiply(call, TILINGS),
};
