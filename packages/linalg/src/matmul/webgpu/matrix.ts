import type { Context } from '@wgops/core';
import { defineShader, type Kernel, matrixUnitsOf } from '@wgops/core/kernel';
import type { MatmulSignature } from '../product.js';
import { chooseTiling, launch, Tiling } from './launch.js';
import { arenaOf, ITEM_LENGTH, type MatrixShape, matrixSource, threadsOf, tileOf } from './matrix-shader.js';
import { OPERANDS } from './shader.js';

type Row = Omit<MatrixShape, 'fragment' | 'lanes'>;

/** Each list is in order of preference. On an H200, this large tiling is much slower with a second buffer. */
const LARGE: readonly Row[] = [{ subgroups: [2, 2], fragments: [4, 4], step: 32, buffers: 1 }];
const SMALL: readonly Row[] = [
  { subgroups: [2, 2], fragments: [2, 2], step: 32, buffers: 2 },
  { subgroups: [2, 2], fragments: [2, 2], step: 32, buffers: 1 },
];
/** A software driver takes a quarter of a second to compile each multiplication, and gains nothing from large tiles. */
const SOFTWARE: Row = { subgroups: [2, 1], fragments: [2, 2], step: 8, buffers: 2 };

const matrixShader = /* @__PURE__ */ defineShader('matmul matrix', matrixSource);

function matrixTiling(shape: MatrixShape): Tiling {
  return new Tiling(tileOf(shape), ITEM_LENGTH, (form) => matrixShader({ ...form, ...shape }));
}

/** Whether the device has room for this shape, and its threads share out a step evenly, however operands are stored. */
function fits(shape: MatrixShape, limits: GPUSupportedLimits): boolean {
  const threads = threadsOf(shape);
  if (shape.step % shape.fragment !== 0) return false;
  if (threads > Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX)) return false;
  return [0, 1, 2, 3].every((bits) => {
    const arena = arenaOf({ ...shape, alongInner: { a: bits % 2 === 1, b: bits >= 2 } });
    const panels = OPERANDS.map((name) => arena[name]);
    const isEven = panels.every(({ rows, items }) => threads % items === 0 && (rows * items) % threads === 0);
    return isEven && 16 * arena.length <= limits.maxComputeWorkgroupStorageSize;
  });
}

function findTilings(context: Context): readonly Tiling[] | string {
  const units = matrixUnitsOf(context);
  if (typeof units === 'string') return units;
  const { limits, adapterInfo } = context.device;
  const isSoftware = adapterInfo.isFallbackAdapter;
  const best = (rows: readonly Row[]): MatrixShape | undefined =>
    rows.map((row) => ({ ...row, ...units })).find((shape) => fits(shape, limits));
  const small = best(isSoftware ? [SOFTWARE, ...SMALL] : SMALL);
  if (!small) return `no tiling suits subgroups of ${units.lanes} within the device's limits`;
  return [(!isSoftware && best(LARGE)) || small, small].map(matrixTiling);
}

const known = new WeakMap<Context, readonly Tiling[] | string>();

/** The large and the small tiling for the context's device, or why it has none. */
function tilingsOf(context: Context): readonly Tiling[] | string {
  if (!known.has(context)) known.set(context, findTilings(context));
  return known.get(context) as readonly Tiling[] | string;
}

export const matrixMatmul: Kernel<MatmulSignature> = {
  backend: 'webgpu',
  dtypes: ['f16'],
  variant: 'matrix',
  obstacle(context): string | undefined {
    const tilings = tilingsOf(context);
    return typeof tilings === 'string' ? tilings : undefined;
  },
  run: (call) => launch(call, chooseTiling(call.attributes, tilingsOf(call.context) as readonly Tiling[])),
};
