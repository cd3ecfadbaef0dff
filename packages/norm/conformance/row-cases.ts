// Each combination of dtype, parameters and schedule is a shader to compile, so the cases reuse a few combinations.
import { groupNormOperator } from '../src/group-norm/group-norm.js';
import { l2NormalizeOperator } from '../src/l2-normalize/l2-normalize.js';
import { layerNormOperator } from '../src/layer-norm/layer-norm.js';
import { rmsNormOperator } from '../src/rms-norm/rms-norm.js';
import { logSoftmaxOperator, softmaxOperator } from '../src/softmax/softmax.js';
import fixtures from './fixtures.json' with { type: 'json' };
import { type RowCase, rowSuite } from './rows.js';

const { NaN: NAN, POSITIVE_INFINITY: INF } = Number;
const LOWEST = -3.4028234663852886e38;
const MILLION = 2 ** 20;

const F32 = { dtype: 'f32', weight: 'f32', bias: 'f32' } as const;
const F16 = { dtype: 'f16', weight: 'f16', bias: 'f16' } as const;
const MIXED = { dtype: 'bf16', weight: 'f32', bias: 'f32' } as const;

/** The inputs and the shape of a case that is given as rows. */
function given(...rows: number[][]): Pick<RowCase, 'shape' | 'inputs'> {
  return { shape: [rows.length, rows[0].length], inputs: { x: rows.flat() } };
}

/** Squares overflow f32; so would the sum of the elements; and squares underflow, with no `eps` to hide it. */
const SCALES = [
  { label: '2^70', scale: 2 ** 70 },
  { label: '2^125', scale: 2 ** 125, dOutScale: 2 ** 60 },
  { label: '2^-100', scale: 2 ** -100, eps: 0 },
];

/** A case with its `x` at each of those scales. */
function atScales(testCase: RowCase): RowCase[] {
  return SCALES.map(({ label, ...scales }) => ({ ...testCase, ...scales, name: `${testCase.name} times ${label}` }));
}

/** Rows of 200 whose parts, which different threads take, have very different sizes. */
const UNEVEN = given(
  ...[
    [2 ** 100, 1, 0],
    [2 ** 32, 2 ** 28, 2 ** -90],
    [1, 2 ** -40, 0],
    [2 ** -29, 2 ** -34, 2 ** -80],
    [0, 2 ** -100, 2 ** -102],
  ].map((sizes) => Array.from({ length: 200 }, (_, at) => ((at % 7) - 3) * sizes[(Math.floor(at / 4) % 25) % 3])),
);
/** A distance from the mean, and the length, are past the range. The reciprocal of the deviation is subnormal. */
const LARGEST = { ...given([LOWEST, -LOWEST, -LOWEST, -LOWEST]), dOutScale: 2 ** 60 };

const ZEROS: number[] = new Array(24).fill(0);
const ONES = { weight: [1, 1, 1, 1], bias: [0, 0, 0, 0] };

// biome-ignore format: a table
export const layerNormSuite = rowSuite('layerNorm', layerNormOperator, [
  { name: 'PyTorch, over two axes',           ...F32, ...fixtures.layerNorm },
  { name: 'PyTorch, over two axes',           ...F16, ...fixtures.layerNorm },
  { name: 'a mean of 40001.5',                ...F32, shape: [4], inputs: { x: [40000, 40001, 40002, 40003], ...ONES },
                                              answers: { out: [-1.3416354, -0.4472118, 0.4472118, 1.3416354] } },
  { name: 'squares past the range',           dtype: 'f16', ...given([300, -300]), answers: { out: [1, -1] } },
  { name: 'a long row far from zero',         ...F32, shape: [2, 20000], offset: 1000 },
  { name: 'constant rows',                    ...F32, ...given(new Array(100).fill(12345.678), new Array(100).fill(0)) },
  { name: 'NaN and infinity',                 ...F32, ...given([1, NAN, 3, 4], [1, 2, 3, 5], [INF, 2, 3, 4]) },
  { name: 'squares past the range',           ...F32, ...given([1e20, -1e20, 0, 0].map(Math.fround)) },
  { name: 'the largest numbers',              ...F32, ...LARGEST },
  { name: 'constant huge rows',               ...F32, ...given(new Array(100).fill(2 ** 100), new Array(100).fill(LOWEST)) },
  { name: 'tiny rows beside eps',             ...F32, shape: [3, 100], scale: 2 ** -70, eps: 2 ** -120 },
  { name: 'parts of uneven size',             ...F32, ...UNEVEN, eps: 0 },
  ...atScales({ name: 'odd rows',             ...F32, shape: [7, 197] }),
  ...atScales({ name: 'long rows',            ...F32, shape: [2, 20000] }),
  ...atScales({ name: 'with a residual',      ...MIXED, shape: [5, 776], residual: true }).filter(({ dOutScale }) => !dOutScale),
  { name: 'rows of 4096',                     ...F16, shape: [9, 4096] },
  { name: 'many short rows',                  ...F16, shape: [3, 401, 24] },
  { name: 'teams of an odd size',             ...MIXED, shape: [37, 776], residual: true },
  { name: 'a row of a million',               ...F32, shape: [MILLION] },
  { name: 'odd rows',                         ...MIXED, bias: 'bf16', shape: [7, 33] },
  { name: 'odd rows',                         ...F32, shape: [70, 197] },
  { name: 'rows of one',                      ...F32, shape: [1500, 1] },
  { name: 'rank 0',                           ...F32, shape: [] },
  { name: 'a middle axis',                    ...F32, shape: [3, 21, 5], axis: 1 },
  { name: 'a middle axis, parameters only',   ...F32, shape: [3, 21, 5], axis: -2, isConstant: true },
  { name: 'no rows',                          ...F16, shape: [0, 8] },
  { name: 'empty rows',                       ...F32, shape: [3, 0] },
]);

// biome-ignore format: a table
export const rmsNormSuite = rowSuite('rmsNorm', rmsNormOperator, [
  { name: 'PyTorch, with a residual',         dtype: 'f32', weight: 'f32', residual: true, ...fixtures.rmsNorm },
  { name: 'rows of 4096',                     dtype: 'f16', weight: 'f16', shape: [9, 4096] },
  { name: 'squares past the range',           dtype: 'f16', weight: 'f16', ...given(Array.from({ length: 24 }, (_, at) => 300 + 8 * at)) },
  { name: 'NaN, infinity and zeros',          dtype: 'f16', weight: 'f16', ...given(ZEROS.with(5, NAN), ZEROS.with(23, INF), ZEROS) },
  { name: 'squares past the range',           dtype: 'bf16', ...given([2 ** 70, -(2 ** 70)]), answers: { out: [1, -1] } },
  { name: 'a sum of squares past the range',  dtype: 'f32', ...given(new Array(4096).fill(2 ** 59)) },
  { name: 'the largest numbers',              dtype: 'f32', ...LARGEST },
  { name: 'parts of uneven size',             dtype: 'f32', ...UNEVEN, eps: 0 },
  ...atScales({ name: 'rows of 200',          dtype: 'f32', shape: [9, 200] }),
  { name: 'long odd rows, with a residual',   dtype: 'bf16', residual: true, shape: [3, 5001] },
]);

// biome-ignore format: a table
export const groupNormSuite = rowSuite('groupNorm', groupNormOperator, [
  { name: 'PyTorch',                          ...F32, ...fixtures.groupNorm },
  { name: 'one group',                        ...F32, shape: [2, 3, 11], groups: 1 },
  { name: 'a group for each channel',         ...F32, shape: [2, 3, 11], groups: 3 },
  { name: 'an empty batch',                   ...F32, shape: [0, 3, 11], groups: 3 },
  ...atScales({ name: 'one group',            ...F32, shape: [2, 3, 11], groups: 1 }),
  { name: 'images',                           ...MIXED, shape: [3, 9, 4, 6], groups: 3 },
  { name: 'only channels',                    ...F16, shape: [11, 48], groups: 3 },
]);

// biome-ignore format: a table
export const l2NormalizeSuite = rowSuite('l2Normalize', l2NormalizeOperator, [
  { name: 'PyTorch, a middle axis',           dtype: 'f32', ...fixtures.l2Normalize },
  { name: 'columns below eps, zero and NaN',  dtype: 'f32', axis: 0, eps: 0.5, ...given([3, 0.125, 0, NAN], [4, 0.25, 0, 1]) },
  ...atScales({ name: 'a middle axis',        dtype: 'f32', shape: [2, 5, 3], axis: 1 }),
  { name: 'the largest numbers',              dtype: 'f32', ...LARGEST },
  { name: 'parts of uneven size',             dtype: 'f32', ...UNEVEN, eps: 0 },
  { name: 'rows of 16',                       dtype: 'f16', shape: [130, 16] },
  { name: 'rows of 6',                        dtype: 'bf16', shape: [5, 6] },
]);

const MASKED = given([0, -INF, 1], [-INF, -INF, -INF], [1, NAN, 2], [1, INF, 2], [LOWEST, LOWEST, LOWEST]);
const LARGE = given([10000, 10001, 9999], [-10000, -10001, -10002]);
/** Rows whose lse has no fraction left in f32, or whose differences overflow it. */
const HUGE = given(
  [2 ** 26, 2 ** 26, 2 ** 26],
  [2 ** 23 + 1, 2 ** 23, -INF],
  [-LOWEST, -LOWEST, -INF],
  [LOWEST, -INF, LOWEST],
  [-200, -201, -INF],
);
const MASKED_CHUNKS = given(Array.from({ length: 9001 }, (_, at) => (at < 8500 ? -INF : Math.fround(Math.sin(at)))));

// biome-ignore format: a table
export const softmaxSuite = rowSuite('softmax', softmaxOperator, [
  { name: 'PyTorch, a middle axis',           dtype: 'f16', ...fixtures.softmax },
  { name: 'masks, NaN and infinity',          dtype: 'f32', ...MASKED },
  { name: 'large arguments',                  dtype: 'f32', ...LARGE },
  { name: 'huge arguments beside masks',      dtype: 'f32', ...HUGE },
  { name: 'differences past the range',       dtype: 'f32', ...given([-LOWEST, LOWEST, 0], [1, LOWEST, 2], [2 ** 110, LOWEST, 2 ** 110]) },
  { name: 'rows of one',                      dtype: 'f32', shape: [3, 1] },
  { name: 'whole chunks masked',              dtype: 'f32', ...MASKED_CHUNKS },
  { name: 'rows of 1024',                     dtype: 'bf16', shape: [5, 1024] },
]);

// biome-ignore format: a table
export const logSoftmaxSuite = rowSuite('logSoftmax', logSoftmaxOperator, [
  { name: 'PyTorch',                          dtype: 'f32', ...fixtures.logSoftmax },
  { name: 'masks, NaN and infinity',          dtype: 'f32', ...MASKED },
  { name: 'large arguments',                  dtype: 'f32', ...LARGE },
  { name: 'huge arguments beside masks',      dtype: 'f32', ...HUGE },
  { name: 'probabilities that underflow',     dtype: 'f32', ...given([0, -200, -1000]) },
  { name: 'a long first axis',                dtype: 'f32', shape: [17000, 35], axis: 0 },
  { name: 'rows of 8',                        dtype: 'f16', shape: [300, 8] },
  { name: 'an odd vocabulary',                dtype: 'bf16', shape: [3, 50257] },
]);
