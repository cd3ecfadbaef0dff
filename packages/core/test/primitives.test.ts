import type { Context, DType, Tensor } from '@wgops/core';
import {
  defineSegmentedReduce,
  loadElements,
  Operator,
  prefixSum,
  radixSort,
  reduceSegmentsOnCpu,
  segmentOffsets,
  type TensorSpec,
} from '@wgops/core/kernel';
import { heldBytes, integers, isFloat, type NumericDType, narrow, sizeOf } from '@wgops/testing';
import { contextForTests } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('default-limits') };

/** Runs `work` as a kernel, on outputs that start full of rubbish, and reads them. */
async function runKernel(
  context: Context,
  specs: readonly TensorSpec[],
  work: (...outputs: Tensor[]) => void,
): Promise<ArrayLike<number>[]> {
  const before = heldBytes(context);
  const outputs = specs.map(({ shape, dtype }) => context.tensor(new Uint8Array(sizeOf(shape)).fill(77), shape, dtype));
  const kernel = { backend: context.backend, dtypes: ['u32'] as const, variant: 'only', run: () => work(...outputs) };
  const call = { dtype: 'u32', inputs: {}, outputs: {}, attributes: undefined } as const;
  new Operator({ name: 'test', kernels: [kernel] }).run(context, call);
  await context.sync();
  const results = await Promise.all(outputs.map((output) => output.read().finally(() => output.dispose())));
  expect(heldBytes(context)).toBe(before);
  return results;
}

/** Shows the first difference, where a matcher would take long over all of them. */
function expectSame(actual: ArrayLike<number>, expected: ArrayLike<number>): void {
  let at = 0;
  while (at < expected.length && (actual[at] === expected[at] || Object.is(actual[at], expected[at]))) at++;
  expect({ at, value: actual[at] }).toEqual({ at, value: expected[at] });
}

const words = (length: number): TensorSpec => ({ shape: [length], dtype: 'u32' });
const upload = (context: Context, values: ArrayLike<number>, dtype: DType = 'u32'): Tensor =>
  context.tensor(values, [values.length], dtype);

interface Accumulation {
  /** Unsorted. One of `segments` or more is left out. */
  readonly ids: readonly number[];
  readonly segments: number;
  readonly width: number;
  readonly outer?: number;
  readonly dtype?: NumericDType;
  readonly combine?: 'sum' | 'max';
  readonly values?: readonly number[];
}

const accumulate = defineSegmentedReduce(
  'accumulate',
  ({ dtype, combine }: Pick<Required<Accumulation>, 'dtype' | 'combine'>) => ({
    inputs: { order: 'u32' },
    wideInputs: { values: dtype, base: dtype },
    output: dtype,
    combine,
    term: `let term = load_values((outer * params.positions + load_order(position)) * params.width + column);
    return term + Value(${isFloat(dtype) ? 'f32' : dtype}(segment % 2u));`,
    finish: 'return select(total, load_base(index) + total, count % 2u == 0u);',
  }),
);

/** The terms are small integers, so every sum is exact in f32 and only its one rounding is left. */
async function checkAccumulation(context: Context, problem: Accumulation): Promise<void> {
  const { ids, segments, width, outer = 1, dtype = 'f32', combine = 'sum' } = problem;
  const { values = integers(outer * ids.length * width, 1, dtype === 'u32' ? 0 : -9, 20) } = problem;
  const size = outer * segments * width;
  const base = new Uint8Array(size).map((_, at) => at % 7);
  const totals = new Float64Array(size).fill(combine === 'sum' ? 0 : dtype === 'i32' ? -(2 ** 31) : -Infinity);
  const counts = new Uint32Array(size);
  values.forEach((value, at) => {
    const row = Math.floor(at / width);
    const id = ids[row % ids.length];
    if (id >= segments) return;
    const to = (Math.floor(row / ids.length) * segments + id) * width + (at % width);
    totals[to] = combine === 'sum' ? totals[to] + value + (id % 2) : Math.max(totals[to], value + (id % 2));
    counts[to]++;
  });
  const expected = totals.map((total, at) => narrow(dtype, total + (counts[at] % 2 === 0 ? base[at] : 0)));

  const [actual] = await runKernel(context, [{ shape: [size], dtype }], (output) => {
    const { sorted, order } = radixSort(context, upload(context, ids), { maxKey: segments });
    const layout = { keys: sorted, segments, width, output };
    if (context.backend === 'webgpu') {
      const inputs = { order, values: upload(context, values, dtype), base: upload(context, base, dtype) };
      return accumulate(context, { dtype, combine }, { ...layout, inputs });
    }
    const positions = loadElements(order);
    reduceSegmentsOnCpu(layout, {
      combine,
      term: (slice, segment, position, column) =>
        values[(slice * ids.length + positions[position]) * width + column] + (segment % 2),
      finish: (total, index, count) => total + (count % 2 === 0 ? base[index] : 0),
    });
  });
  expectSame(actual, expected);
}

/** Half of them in one run, a quarter in the next, and the rest anywhere, past the last segment too. */
function skewedIds(count: number, segments: number): number[] {
  const heavy = Math.floor(segments / 3);
  return integers(count, 2, 0, segments).map((id, at) => (at % 2 === 0 ? heavy : at % 4 === 1 ? heavy + 1 : id));
}

describe.each(Object.entries(contexts))('on %s', (_, context) => {
  // biome-ignore format: a table
  test.each([
    // rows, length, greatest key
    [1, 0, 9], [1, 1, 0], [300, 3, 2], [5, 512, 2 ** 32 - 1], [2, 2048, 99],
    [1, 2049, 0], [1, 5000, 1], [3, 4096, 255], [1, 20_001, 50_256], [2, 2500, 2 ** 17], [1, 4097, 2 ** 32 - 1],
    [1, 270_000, 300],
  ])('radixSort is stable on %i rows of %i keys up to %i', async (rows, rowLength, maxKey) => {
    const keys = integers(rows * rowLength, 3, 0, maxKey).map((key, at) => (at % 5 === 0 ? maxKey : key));
    const row = (at: number): number => Math.floor(at / rowLength);
    const from = keys.map((_, at) => at).sort((a, b) => row(a) - row(b) || keys[a] - keys[b]);
    const [actualKeys, actualOrder] = await runKernel(context, [words(keys.length), words(keys.length)], (sorted, order) => {
      radixSort(context, upload(context, keys), { maxKey, rowLength, sorted, order });
    });
    expectSame(actualKeys, from.map((at) => keys[at]));
    expectSame(actualOrder, from.map((at) => at % rowLength));
  });

  test.each([
    ['no keys', [], 3],
    ['no segments', [0, 4], 0],
    ['keys past the last segment', [1, 1, 3, 4, 2 ** 32 - 1], 4],
    ['long gaps', [255, 256, 256, 257, 100_000, 299_999], 300_000],
  ])('segmentOffsets with %s', async (_, keys: number[], segments) => {
    const [actual] = await runKernel(context, [words(segments + 1)], (offsets) => {
      segmentOffsets(context, upload(context, keys), offsets);
    });
    expectSame(
      actual,
      new Uint32Array(segments + 1).map((_, at) => keys.filter((key) => key < at).length),
    );
  });

  test('prefixSum on any axis, in both directions', async () => {
    const sides = fc.tuple(
      fc.integer({ min: 1, max: 5 }),
      fc.constantFrom(1, 7, 8, 65, 300),
      fc.constantFrom(1, 2, 3, 9, 40),
    );
    const options = fc.record({ exclusive: fc.boolean(), reverse: fc.boolean() });
    const check = async (shape: number[], { exclusive, reverse }: Record<string, boolean>): Promise<void> => {
      const [, length, inner] = shape;
      const values = integers(sizeOf(shape), 4, 0, 2 ** 32 - 1);
      const sums = new Uint32Array(values.length);
      const [step, last] = reverse ? [inner, length - 1] : [-inner, 0];
      for (const at of reverse ? [...values.keys()].reverse() : values.keys()) {
        sums[at] = values[at] + (Math.floor(at / inner) % length === last ? 0 : sums[at + step]);
      }
      const [actual] = await runKernel(context, [{ shape, dtype: 'u32' }], (out) => {
        prefixSum(context, context.tensor(values, shape, 'u32'), out, { axis: 1, exclusive, reverse });
      });
      expectSame(actual, exclusive ? sums.map((sum, at) => sum - values[at]) : sums);
    };
    const threeLevels: Parameters<typeof check> = [[1, 4100, 17], { exclusive: false, reverse: true }];
    await fc.assert(fc.asyncProperty(sides, options, check), { seed: 1, numRuns: 25, examples: [threeLevels] });
  });

  test.each<[string, Accumulation]>([
    ['no positions', { ids: [], segments: 3, width: 1 }],
    ['single elements, with five levels of pieces', { ids: skewedIds(270_001, 40_000), segments: 40_000, width: 1 }],
    ['several lanes on long segments', { ids: skewedIds(70_001, 200), segments: 200, width: 1 }],
    ['several lanes on odd rows, with an outer axis', { ids: skewedIds(900, 50), segments: 50, width: 3, outer: 2 }],
    ['vec4s', { ids: skewedIds(2100, 700), segments: 700, width: 12, outer: 2, dtype: 'f16' }],
    ['four vec4s a thread', { ids: skewedIds(1100, 4100), segments: 4100, width: 260 }],
    ['two vec4s a thread', { ids: skewedIds(200, 8000), segments: 8000, width: 132 }],
    [
      'several outer slices a thread',
      { ids: skewedIds(300, 30_000), segments: 30_000, width: 1, outer: 9, dtype: 'u32' },
    ],
    ['odd rows of halves', { ids: skewedIds(300, 101), segments: 101, width: 3, outer: 3, dtype: 'bf16' }],
    [
      '4,096 f16 ones',
      { ids: new Array(4096).fill(2), values: new Array(4096).fill(1), segments: 3, width: 1, dtype: 'f16' },
    ],
    ['mostly empty segments', { ids: skewedIds(3000, 70_000), segments: 70_000, width: 4, outer: 2 }],
    [
      'mostly empty segments of odd halves',
      { ids: skewedIds(9000, 65_537), segments: 65_537, width: 1, outer: 3, dtype: 'f16' },
    ],
    ['the maximum of integers', { ids: skewedIds(60, 50), segments: 50, width: 1, dtype: 'i32', combine: 'max' }],
    [
      'the maximum of a NaN',
      { ids: [0, 0, 0, 2, 2], values: [1, Number.NaN, 3, -5, -4], segments: 3, width: 1, combine: 'max' },
    ],
  ])('a segmented reduction: %s', (_, problem) => checkAccumulation(context, problem));

  test('a segmented reduction by offsets leaves out the positions outside them', async () => {
    const [actual] = await runKernel(context, [words(40)], (output) => {
      const offsets = upload(context, [33, 33, 100, ...new Array(38).fill(101)], 'i32');
      const layout = { offsets, positions: 150, width: 1, output };
      if (context.backend === 'cpu') reduceSegmentsOnCpu(layout, { term: (_outer, _segment, position) => position });
      else sumPositions(context, undefined, { ...layout, inputs: {} });
    });
    expectSame(actual, [0, ((33 + 99) * 67) / 2, 100, ...new Array(37).fill(0)]);
  });
});

const sumPositions = defineSegmentedReduce('sumPositions', () => ({
  inputs: {},
  output: 'u32',
  term: 'return position;',
}));
