import type { Context } from '@wgops/core';
import { createMemo, type DeviceInfo, defineShader, deviceInfoOf, type Kernel } from '@wgops/core/kernel';
import type { MatmulSignature } from '../product.js';
import type { Tiling } from './launch.js';
import { type MatrixShape, matrixSource, smemLayoutOf, threadsOf, tileOf, VECTOR_LENGTH } from './matrix-shader.js';
import { multiply, type Tilings } from './multiply.js';
import { scalingBytes } from './scaling.js';
import { type Form, OPERANDS } from './shader.js';

type Row = Omit<MatrixShape, 'fragment' | 'lanes'>;

/** Each list is in order of preference. Less shared memory gives higher occupancy. */
const LARGE: readonly Row[] = [{ subgroups: [2, 2], fragments: [4, 4], blockK: 32 }];
const SMALL: readonly Row[] = [
  { subgroups: [2, 2], fragments: [2, 2], blockK: 64 },
  { subgroups: [2, 2], fragments: [2, 2], blockK: 32 },
];
/** One large tile for each of an H200's multiprocessors. */
const LEAST_GROUPS = 132;
/** A software driver takes a quarter of a second to compile each MMA, and gains nothing from large tiles. */
const SOFTWARE: Row = { subgroups: [2, 1], fragments: [2, 2], blockK: 8 };

const matrixShader = /* @__PURE__ */ defineShader('matmul matrix', ([form, shape]: [Form, MatrixShape]) =>
  matrixSource({ ...form, ...shape }),
);

function matrixTiling(shape: MatrixShape): Tiling {
  return { tile: tileOf(shape), vectorLength: VECTOR_LENGTH, shader: (form) => matrixShader([form, shape]) };
}

/** Whether the shape fits the device's limits, and a K tile divides evenly among its threads in every layout. */
function fits(shape: MatrixShape, info: DeviceInfo): boolean {
  const threads = threadsOf(shape);
  if (shape.blockK % shape.fragment !== 0) return false;
  if (threads > info.maxThreads) return false;
  return [0, 1, 2, 3].every((bits) => {
    const smem = smemLayoutOf({ ...shape, isKMajor: { a: bits % 2 === 1, b: bits >= 2 } });
    const smemTiles = OPERANDS.map((name) => smem[name]);
    const isEven = smemTiles.every(({ rows, vectors }) => threads % vectors === 0 && (rows * vectors) % threads === 0);
    return isEven && 16 * smem.length + scalingBytes(tileOf(shape)) <= info.maxSharedBytes;
  });
}

function findTilings(context: Context): Tilings | string {
  const info = deviceInfoOf(context);
  const { matrixUnits: units, isSoftware } = info;
  if (typeof units === 'string') return units;
  const best = (rows: readonly Row[]): MatrixShape | undefined =>
    rows.map((row) => ({ ...row, ...units })).find((shape) => fits(shape, info));
  const small = best(isSoftware ? [SOFTWARE, ...SMALL] : SMALL);
  if (!small) return `no tiling suits subgroups of ${units.lanes} within the device's limits`;
  const large = (!isSoftware && best(LARGE)) || small;
  return { large: matrixTiling(large), small: matrixTiling(small), leastGroups: LEAST_GROUPS };
}

const known = /* @__PURE__ */ createMemo<Tilings | string>();

/** The large and the small tiling for the context's device, or why it has none. */
function tilingsOf(context: Context): Tilings | string {
  return known(undefined, () => findTilings(context), context);
}

export const matrixMatmul: Kernel<MatmulSignature> = {
  backend: 'wgsl',
  dtypes: ['f16', 'bf16'],
  variant: 'matrix',
  obstacle(context): string | undefined {
    const tilings = tilingsOf(context);
    return typeof tilings === 'string' ? tilings : undefined;
  },
  run: (call) => multiply(call, tilingsOf(call.context) as Tilings),
};
