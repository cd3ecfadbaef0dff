// The performance page's one table: each kind of work, as a ratio to its peer.
import { overCudaRows } from './cuda.js';
import { figure, table } from './format.js';
import { DIRECTIONS, geometricMean, type Sheet } from './sheet.js';

/** The ratio of each of its rows, for one of our sides. */
type Ratios = (sheet: Sheet, side: string) => number[];

const against =
  (pattern: string, count: number, peer: string, names: readonly string[] = DIRECTIONS): Ratios =>
  (sheet, side) =>
    sheet.all(pattern, count, (line) => line.ratio(peer, names, side));

/** Over the rows that have a peer. */
const againstFastest =
  (pattern: string, name = 'call'): Ratios =>
  (sheet, side) =>
    sheet
      .lines(pattern)
      .filter((line) => Number.isFinite(line.best(name)))
      .map((line) => line.best(name) / line.figure(name, side));

const forcedMma: Ratios = (sheet, side) => (side === 'cuda' ? overCudaRows(sheet, 'cuda-mma', 'flex') : [Number.NaN]);

const WORK: readonly (readonly [what: string, peer: string, ratios: Ratios])[] = [
  ['attention, twelve masks at 8K tokens', 'FlexAttention', against('attention/8K/d128/', 12, 'flex')],
  ['the same at 32K', 'FlexAttention', against('attention/32K/d128/', 12, 'flex')],
  ['the same at 128K', 'FlexAttention', against('attention/128K/d128/', 12, 'flex')],
  ['the same at 8K, with heads of 64', 'FlexAttention', against('attention/8K/d64/', 12, 'flex')],
  ['the same at 8K, with the kernels for GPUs before Hopper', 'FlexAttention', forcedMma],
  ['the full and the causal mask at 8K', 'cuDNN', against('attention/8K/d128/(full|causal)$', 2, 'cudnn')],
  ['a soft cap, and ALiBi', 'FlexAttention', against('score-mods/', 2, 'flex')],
  ['short documents, with a new mask at each step', 'FlexAttention', against('fresh-mask', 1, 'flex', ['step'])],
  ["one layer's attention in decoding", 'the fastest of three', againstFastest('decoding/', 'forward')],
  ['a step of fine-tuning', 'eager PyTorch', against('finetune', 1, 'pytorch', ['step'])],
  ['the same', '`torch.compile`', against('finetune', 1, 'compiled', ['step'])],
  ['generating a token', 'transformers', against('generate', 1, 'transformers', ['token'])],
  ['norms, softmax and cross-entropy', 'eager PyTorch', againstFastest('norm/')],
  ['indexing', 'eager PyTorch', againstFastest('indexing/')],
  ['sparse tensors', 'eager PyTorch', againstFastest('sparse/')],
  ['elementwise operators', 'eager PyTorch', againstFastest('elementwise/')],
  ['`matmul`', 'eager PyTorch', againstFastest('matmul/')],
];

function cellOf(ratios: readonly number[]): string {
  const mean = geometricMean(ratios);
  return ratios.length > 1 && Number.isFinite(mean) ? `${figure(mean)} (${figure(Math.min(...ratios))})` : figure(mean);
}

export function overviewTable(sheet: Sheet): string {
  const rows = WORK.map(([what, peer, ratios]) => [
    what,
    peer,
    ...['cuda', 'wgops'].map((side) => cellOf(ratios(sheet, side))),
  ]);
  return table(['work', 'peer', 'CUDA', 'WebGPU'], rows);
}
