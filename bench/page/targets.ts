// What the project aims for, on an H100 or H200. Attention is in f16 with D = 128 unless a target says otherwise.
import { gainsOf, splitCost } from './balancing.js';
import { overCudaRows, overPeers, overWebGpu } from './cuda.js';
import { type Format, figure, percent, table, times, whole, withUnit } from './format.js';
import { DIRECTIONS, type Direction, geometricMean, type Line, type Sheet } from './sheet.js';

interface Target {
  readonly what: string;
  readonly sign: '≥' | '≤';
  readonly bound: number;
  readonly format: Format;
  /** The worst of these is judged. */
  values(sheet: Sheet): number | readonly number[];
}

const target =
  (sign: Target['sign']) =>
  (bound: number, format: Format, what: string, values: Target['values']): Target => ({
    what,
    sign,
    bound,
    format,
    values,
  });
const [atLeast, atMost] = [target('≥'), target('≤')];

const AT_8K = 'attention/8K/d128/';
const overFlex = (sheet: Sheet): number[] => sheet.all(AT_8K, 12, (line) => line.ratio('flex'));
const speedUps = (pattern: string, count: number) => (sheet: Sheet) =>
  sheet.all(pattern, count, (line) => line.speedUp);
const figures = (pattern: string, count: number, name: string) => (sheet: Sheet) =>
  sheet.all(pattern, count, (line) => line.figure(name));

function tileTime(sheet: Sheet, mask: string, direction: Direction): number {
  const line = sheet.line(`${AT_8K}${mask}`);
  return line.figure(direction) / line.fact('tiles');
}

/** How far the gain of a balanced plan over `line` is from what their loads predict. */
function surprise(sheet: Sheet, line: Line): number {
  const [predicted, measured] = gainsOf(sheet, line);
  return Math.abs(measured / predicted - 1);
}

/** The targets that one of our sides has for a soft cap and ALiBi, and for a key cache. */
function modelTargets(side: string, overFlex: number): Target[] {
  const step = (sheet: Sheet, name: string): number => sheet.line(`cache/${name}`).figure('forward', side);
  return [
    atLeast(overFlex, times, 'a soft cap, and ALiBi, on causal documents, against FlexAttention', (sheet) =>
      sheet.all('score-mods/', 2, (line) => line.ratio('flex', DIRECTIONS, side)),
    ),
    atMost(
      1.1,
      times,
      'decoding from 1K keys: the time at a capacity of 128K, over that at 1K',
      (sheet) => step(sheet, '1K/128K/contiguous') / step(sheet, '1K/1K/contiguous'),
    ),
    atMost(1.1, times, 'decoding from 32K keys: the time with pages, over that without', (sheet) =>
      [16, 256].map((page) => step(sheet, `32K/32K/${page}`) / step(sheet, '32K/32K/contiguous')),
    ),
  ];
}

const ATTENTION: readonly Target[] = [
  atLeast(0.5, times, 'twelve masks at 8K, both directions, against FlexAttention: the geometric mean', (sheet) =>
    geometricMean(overFlex(sheet)),
  ),
  atLeast(0.33, times, 'the same: the worst mask', overFlex),
  atLeast(0.42, times, 'full mask, forward, against FlexAttention', (sheet) =>
    sheet.line(`${AT_8K}full`).ratio('flex', ['forward']),
  ),
  atLeast(1, times, 'a fresh mask at each step, against FlexAttention', (sheet) =>
    sheet.line('fresh-mask').ratio('flex', ['step']),
  ),
  atLeast(4, times, 'causal documents at 8K, both directions, against a dense mask', (sheet) =>
    sheet.line(`${AT_8K}causalDocument`).ratio('dense'),
  ),
  atLeast(100, times, 'against jax-js, in f16', (sheet) => sheet.line('jax/f16').ratio('jax', ['step'])),
  atLeast(40, times, 'against jax-js, in f32 on a plain device', (sheet) =>
    sheet.line('jax/f32').ratio('jax', ['step']),
  ),
  atLeast(
    0.4,
    percent(1),
    'portable variant, f32, full mask, forward: share of the multiply-add ceiling',
    (sheet) => sheet.line('shapes/portable-f32').teraflops('forward') / sheet.multiplyAddCeiling,
  ),
  atLeast(
    0.6,
    percent(1),
    'decoding one query on 32K keys: share of the memory ceiling',
    (sheet) => sheet.line('decoding/f16/32K/1').keyRate / sheet.memoryCeiling,
  ),
  atMost(
    2000,
    withUnit(whole, ' ms'),
    'the slowest first call, forward or backward, at a new head size and dtype',
    (sheet) => DIRECTIONS.flatMap((direction) => figures('first-call/', 4, direction)(sheet)),
  ),
  atMost(50, withUnit(whole, ' ms'), "the event loop's longest stall in a warm-up", (sheet) =>
    sheet.all('first-call/', 4, (line) => line.figure('stall', 'warmed')),
  ),
  atLeast(160, withUnit(whole, ' TFLOP/s'), 'full mask at batch 1, forward', (sheet) =>
    sheet.line('shapes/base').teraflops('forward'),
  ),
  atLeast(100, withUnit(whole, ' TFLOP/s'), 'the same, backward', (sheet) =>
    sheet.line('shapes/base').teraflops('backward'),
  ),
  atMost(1.5, times, "causal documents: the time of a visited tile, over the full mask's", (sheet) =>
    DIRECTIONS.map((direction) => tileTime(sheet, 'causalDocument', direction) / tileTime(sheet, 'full', direction)),
  ),
  ...modelTargets('wgops', 0.5),
  atMost(1, percent(1), 'scratch memory at 128K, as a share of the inputs', (sheet) => {
    const line = sheet.line('memory');
    return DIRECTIONS.map((direction) => line.figure(`${direction}Scratch`) / line.figure(`${direction}Inputs`));
  }),
];

const OPERATORS: readonly Target[] = [
  atLeast(0.9, times, '`x[ids]` on rows of 768', speedUps('indexing/wide/get', 1)),
  atLeast(1, times, 'its gradient, on uniform ids', speedUps('indexing/wide/gradient/uniform', 1)),
  atLeast(2.5, times, 'its gradient, on Zipf and on equal ids', speedUps('indexing/wide/gradient/(Zipf|equal)', 2)),
  atMost(1.5, times, 'the time on those, over that on uniform ids', (sheet) => {
    const uniform = sheet.line('indexing/wide/gradient/uniform').figure('call');
    return sheet.all('indexing/wide/gradient/(Zipf|equal)', 2, (line) => line.figure('call') / uniform);
  }),
  atLeast(1, times, '`maskAs` on COO', speedUps('sparse/pruned/maskAs/coo', 1)),
  atLeast(10, times, '`maskAs` on CSR', speedUps('sparse/pruned/maskAs/csr', 1)),
  atMost(1, times, 'the memory that `maskAs` takes, over that of its values', (sheet) =>
    sheet.all('sparse/pruned/maskAs/', 2, (line) => line.figure('allocated') / line.figure('values')),
  ),
  atMost(1.5, times, 'the time of a sparse call with one row full, over that without', (sheet) =>
    sheet.all(
      'sparse/full-row/',
      3,
      (line) => line.figure('call') / sheet.line(line.name.replace('full-row', 'graph')).figure('call'),
    ),
  ),
  atLeast(0.95, times, '`lerp`, in every dtype and both directions', speedUps('elementwise/lerp/(number|tensor)', 12)),
  atLeast(0.9, times, 'the same when it broadcasts', speedUps('elementwise/lerp/broadcast', 6)),
  atMost(
    15,
    withUnit(figure, ' µs'),
    'a small call',
    (sheet) => 1000 * sheet.line('elementwise/small/f32/forward').figure('call'),
  ),
  atLeast(1, times, 'layer and RMS norm, in both directions', speedUps('norm/(layer|rms)Norm/tokens', 4)),
  atLeast(
    2,
    times,
    '`spectralNorm` of a square weight, with and without its backward',
    speedUps('norm/spectralNorm/square', 2),
  ),
  atLeast(0.4, times, '`matmul`, 4,096³ in f16', speedUps('matmul/square', 1)),
];

const translatedRows = (sheet: Sheet): number[] =>
  sheet.all('(norm|indexing|sparse|elementwise)/', 73, (line) => overWebGpu(line));

const cudaOverFlex = (sheet: Sheet, pattern: string): number[] =>
  sheet.all(pattern, 12, (line) => line.ratio('flex', DIRECTIONS, 'cuda'));
const cudaMeans =
  (...patterns: string[]) =>
  (sheet: Sheet) =>
    patterns.map((pattern) => geometricMean(cudaOverFlex(sheet, pattern)));

const firstCalls =
  (...names: string[]) =>
  (sheet: Sheet) =>
    names.flatMap((name) => sheet.all('first-call/', 4, (line) => line.figure(name, 'cuda')));

const CUDA: readonly Target[] = [
  atLeast(
    1.45,
    times,
    'twelve masks at 8K, both directions, against FlexAttention: the geometric mean',
    cudaMeans(AT_8K),
  ),
  atLeast(1.25, times, 'the same: the worst mask', (sheet) => cudaOverFlex(sheet, AT_8K)),
  atLeast(1.35, times, 'the mean at 32K and at 128K', cudaMeans('attention/32K/d128/', 'attention/128K/d128/')),
  atLeast(1.3, times, 'the mean at D = 64', cudaMeans('attention/8K/d64/')),
  atLeast(1, times, 'the full and the causal mask, against cuDNN', (sheet) =>
    sheet.all(`${AT_8K}(full|causal)$`, 2, (line) => line.ratio('cudnn', DIRECTIONS, 'cuda')),
  ),
  atMost(
    1.03,
    times,
    'the time of the twelve masks in bf16, over that in f16: the geometric mean',
    (sheet) => 1 / geometricMean(overCudaRows(sheet, 'cuda-bf16', 'cuda')),
  ),
  atLeast(0.7, times, '`mma` on the twelve masks, against FlexAttention: the geometric mean', (sheet) =>
    geometricMean(overCudaRows(sheet, 'cuda-mma', 'flex')),
  ),
  atLeast(1, times, 'the same against WebGPU: the worst mask', (sheet) => overCudaRows(sheet, 'cuda-mma', 'wgops')),
  atMost(
    4000,
    withUnit(whole, ' ms'),
    'the slowest first call, forward or backward, at a new head size and dtype',
    firstCalls(...DIRECTIONS),
  ),
  atMost(100, withUnit(whole, ' ms'), 'the same with the disk cache', firstCalls('cachedForward', 'cachedBackward')),
  atLeast(1.5, times, 'a fresh mask at each step, against FlexAttention', (sheet) =>
    overPeers(sheet.line('fresh-mask'), 'step'),
  ),
  atLeast(0.95, times, 'decoding, against the fastest peer', (sheet) =>
    sheet.all('decoding/', 8, (line) => overPeers(line, 'forward')),
  ),
  ...modelTargets('cuda', 1.2),
  atLeast(1, times, 'norm, indexing, sparse and elementwise rows, against WebGPU: the geometric mean', (sheet) =>
    geometricMean(translatedRows(sheet)),
  ),
  atLeast(0.85, times, 'the same: the worst row', translatedRows),
  atLeast(0.97, times, "`matmul` in f16 and bf16, square and at a layer's shapes, against PyTorch", (sheet) =>
    sheet.all('matmul/(square|bf16|layer|weight-gradient)', 6, (line) => overPeers(line)),
  ),
  atLeast(0.8, times, 'a small call, against PyTorch', (sheet) =>
    overPeers(sheet.line('elementwise/small/f32/forward')),
  ),
  atLeast(1.25, times, 'a step of full fine-tuning, against eager PyTorch', (sheet) =>
    sheet.line('finetune').ratio('pytorch', ['step'], 'cuda'),
  ),
  atLeast(1, times, "the same: PyTorch's peak memory over ours", (sheet) =>
    sheet.line('finetune').ratio('pytorch', ['peakBytes'], 'cuda'),
  ),
  atLeast(0.95, times, 'the same step, against `torch.compile`', (sheet) =>
    sheet.line('finetune').ratio('compiled', ['step'], 'cuda'),
  ),
  atLeast(2, times, "decoding a whole model at batch 1, against transformers' `generate`", (sheet) =>
    sheet.line('generate').ratio('transformers', ['token'], 'cuda'),
  ),
  atMost(0, whole, "kernels compiled for a second process's first training step", (sheet) =>
    sheet.line('first-step').figure('warmCompiled', 'cuda'),
  ),
];

const BALANCING: readonly Target[] = [
  atMost(0, whole, 'plans in which `refined` is worse than `greedy`', figures('balance/quality', 7, 'worseThanGreedy')),
  atMost(
    1,
    times,
    'its median gap to the lower bound, over the larger of 0.1% and one tile',
    figures('balance/quality', 7, 'medianOfAllowance'),
  ),
  atMost(3, times, 'its time, over that of `greedy`', figures('balance/time', 1, 'refinedRatio')),
  atMost(12, times, 'its time for ten times the tokens', (sheet) =>
    ['longerRatio', 'widerRatio'].map((name) => sheet.line('balance/time').figure(name)),
  ),
  atMost(
    0.25,
    percent(1),
    'the median traffic of `trafficAware`, as a share of an all-gather',
    figures('balance/traffic', 5, 'trafficAware'),
  ),
  atMost(0.5, times, 'the same, over that of `greedy`', figures('balance/traffic', 5, 'overGreedy')),
  atMost(
    5000,
    withUnit(whole, ' ms'),
    'its time for 4,096 ranks, 8 to a host',
    figures('balance/cluster', 1, 'machinesMs'),
  ),
  atMost(0.02, percent(2), 'its largest load, above the mean', (sheet) =>
    sheet.all('balance/traffic', 5, (line) => line.figure('worstExcess')),
  ),
  atMost(0.25, percent(), "the slowest rank's gain on a GPU, off the predicted one", (sheet) =>
    sheet.all('ranks/.*/(contiguous|headTail)', 4, (line) => surprise(sheet, line)),
  ),
  atMost(1.1, times, "one rank's attention on CUDA, split for overlap, over the unsplit call", (sheet) =>
    sheet.all('overlap/', 8, splitCost),
  ),
];

const GROUPS = {
  'attention on WebGPU': ATTENTION,
  'operators, against PyTorch': OPERATORS,
  'the CUDA back end': CUDA,
  balancing: BALANCING,
};

function rowOf(sheet: Sheet, { what, sign, bound, format, values }: Target): string[] {
  const all = [values(sheet)].flat();
  const worst = sign === '≥' ? Math.min(...all) : Math.max(...all);
  const isMet = sign === '≥' ? worst >= bound : worst <= bound;
  const verdict = Number.isNaN(worst) ? 'not measured' : isMet ? 'met' : '**missed**';
  const roundBound = format(bound).replace(/\d+\.\d+/, (digits) => `${Number(digits)}`);
  return [what, `${sign} ${roundBound}`, format(worst), verdict];
}

/** A table for each group. It leaves out the targets that the run did not measure. */
export function targetTables(sheet: Sheet): string[] {
  return Object.entries(GROUPS).map(([group, targets]) => {
    const rows = targets.map((one) => rowOf(sheet, one)).filter((row) => row[3] !== 'not measured');
    return table([group, 'target', 'measured', 'verdict'], rows);
  });
}
