// The tables of attention.
import { M, tokenCount } from '../harness/numbers.js';
import { figure, paragraphs, percent, table, whole } from './format.js';
import { DIRECTIONS, geometricMean, type Line, type Sheet } from './sheet.js';

const PEERS: Readonly<Record<string, string>> = { flex: 'FlexAttention', cudnn: 'cuDNN', dense: 'dense mask' };

/** Forward, then backward. */
export const rates = (line: Line, side: string = 'wgops'): string =>
  line.cell(side, figure, ...DIRECTIONS.map((direction) => line.teraflops(direction, side)));

const ms = (line: Line, name: string, side: string = 'wgops'): string =>
  line.cell(side, figure, line.figure(name, side));

/** Our sides of a row. */
const OURS = { cuda: 'CUDA', wgops: 'WebGPU' };
const forOurs = <T>(cells: (side: string, label: string) => T | T[]): T[] =>
  Object.entries(OURS).flatMap(([side, label]) => cells(side, label));

/** Our rates, each with its ratio to FlexAttention, and then the peers'. */
const ratesHeader = (peers: readonly string[]): string[] => [
  ...forOurs((_, label) => [label, `${label} ratio`]),
  ...peers.map((peer) => PEERS[peer]),
];
const rateCells = (line: Line, peers: readonly string[]): string[] => [
  ...forOurs((side) => [rates(line, side), figure(line.ratio('flex', DIRECTIONS, side))]),
  ...peers.map((peer) => rates(line, peer)),
];

/** The twelve masks at one length, with a table for each head size. */
export function maskTables(sheet: Sheet, length: string): string {
  const peers = Object.keys(PEERS);
  const tables = [128, 64].map((headSize) => {
    const pattern = `attention/${length}/d${headSize}/`;
    const rows = sheet.lines(pattern).map((line) => {
      const visible = line.fact('visible') / line.fact('batch') / line.fact('keyLength') ** 2;
      return [line.leaf, percent()(visible), ...rateCells(line, peers)];
    });
    const mean = (side: string): number =>
      geometricMean(sheet.all(pattern, 12, (line) => line.ratio('flex', DIRECTIONS, side)));
    if (forOurs(mean).some(Number.isFinite)) {
      rows.push(['geometric mean', '', ...forOurs((side) => ['', figure(mean(side))]), '', '', '']);
    }
    return table([`${length}, D = ${headSize}`, 'visible', ...ratesHeader(peers)], rows);
  });
  return paragraphs(...tables);
}

export function variantTable(sheet: Sheet): string {
  const rows = sheet.lines('cuda-mma/').map((mma) => {
    const [usual, bf16] = ['attention/8K/d128', 'cuda-bf16'].map((section) => sheet.line(`${section}/${mma.leaf}`));
    const ratios = [bf16.total('cuda') / usual.total('cuda'), usual.total('flex') / mma.total('cuda')].map(figure);
    return [mma.leaf, rates(bf16, 'cuda'), ratios[0], rates(mma, 'cuda'), ratios[1]];
  });
  return table(['mask', '`hopper` in bf16', 'its time over f16', '`mma` in f16', 'ratio to FlexAttention'], rows);
}

export function groupedTable(sheet: Sheet): string {
  const peers = ['flex', 'cudnn'];
  const rows = sheet
    .lines('grouped/')
    .map((line) => [
      line.leaf,
      line.text('batch'),
      `${line.text('queryHeads')} on ${line.text('keyHeads')}`,
      ...rateCells(line, peers),
    ]);
  return table(['mask', 'batch', 'heads', ...ratesHeader(peers)], rows);
}

export function scoreModTable(sheet: Sheet): string {
  const labels: Record<string, string> = { softcap: 'a soft cap of 50', alibi: 'ALiBi' };
  const rows = sheet.lines('score-mods/').map((line) => [labels[line.leaf] ?? line.leaf, ...rateCells(line, ['flex'])]);
  return table(['causal documents with', ...ratesHeader(['flex'])], rows);
}

export function cacheTable(sheet: Sheet): string {
  const rows = sheet
    .lines('cache/')
    .map((line) => [
      tokenCount(line.fact('live')),
      tokenCount(line.fact('capacity')),
      line.leaf,
      ...forOurs((side) => line.cell(side, figure, 1000 * line.figure('forward', side))),
    ]);
  return table(['keys', 'capacity', 'tokens in a page', ...forOurs((_, label) => `${label}, µs`)], rows);
}

export function freshMaskTable(sheet: Sheet): string {
  const steps = { step: 'with a fresh mask', planned: 'with a mask planned beforehand' };
  const rows = sheet
    .lines('fresh-mask')
    .flatMap((line) =>
      Object.entries(steps).map(([name, label]) => [
        label,
        ...forOurs((side) => [ms(line, name, side), figure(line.ratio('flex', [name], side))]),
        ms(line, name, 'flex'),
      ]),
    );
  return table(['a step, in ms', ...ratesHeader(['flex'])], rows);
}

export function jaxTable(sheet: Sheet): string {
  const rows = sheet
    .lines('jax/')
    .map((line) => [line.leaf, ms(line, 'step'), ms(line, 'step', 'jax'), figure(line.ratio('jax', ['step']))]);
  return table(['dtype', 'wgops, ms', 'jax-js, ms', 'ratio'], rows);
}

export function decodingTable(sheet: Sheet): string {
  const rows = sheet.lines('decoding/').map((line) => {
    const time = (side: string): string => line.cell(side, figure, 1000 * line.figure('forward', side));
    return [
      line.text('dtype'),
      tokenCount(line.fact('keyLength')),
      line.text('queryLength'),
      ...forOurs((side) => [time(side), figure(line.best('forward') / line.figure('forward', side))]),
      ...['flex', 'flash', 'cudnn'].map(time),
    ];
  });
  const peers = ['FlexAttention', 'FlashAttention', 'cuDNN'];
  return table(
    ['dtype', 'keys', 'queries', ...forOurs((_, label) => [`${label}, µs`, `${label} ratio`]), ...peers],
    rows,
  );
}

const SHAPES: Readonly<Record<string, string>> = {
  base: 'f16, D = 128, 16 heads, 8K tokens',
  'portable-f32': 'the `portable` variant in f32',
  'portable-f16': 'the `portable` variant',
  'plain-device': 'f32 on a plain device',
  d256: 'D = 256',
  dropout: 'dropout of 0.1',
  'large-scores': 'scores 8 times as large, which forces rescaling',
};

export function shapeTable(sheet: Sheet): string {
  const rows = sheet
    .lines('shapes/')
    .map((line) => [SHAPES[line.leaf] ?? line.leaf, ...forOurs((side) => rates(line, side))]);
  return table(['case', ...Object.values(OURS)], rows);
}

export function firstCallTable(sheet: Sheet): string {
  const rows = sheet.lines('first-call/').map((line) => {
    const pair = (side: string, names: readonly string[]): string =>
      line.cell(side, figure, ...names.map((name) => line.figure(name, side)));
    return [
      line.text('dtype'),
      line.text('headSize'),
      pair('cuda', DIRECTIONS),
      pair('cuda', ['cachedForward', 'cachedBackward']),
      pair('wgops', DIRECTIONS),
      ...['warmUp', 'stall', 'step'].map((name) => ms(line, name, 'warmed')),
    ];
  });
  const warmUp = ['its `warmUp` of both', 'the longest stall in that', 'both calls after it'];
  return table(['dtype', 'D', 'CUDA', 'with the disk cache', 'WebGPU', ...warmUp], rows);
}

export function memoryTable(sheet: Sheet): string {
  const rows = sheet.lines('memory').flatMap((line) =>
    Object.entries(OURS).map(([side, label]) => {
      const sizes = (name: string): number[] => DIRECTIONS.map((direction) => line.figure(direction + name, side) / M);
      const [scratch, inputs] = [
        line.cell(side, figure, ...sizes('Scratch')),
        line.cell(side, whole, ...sizes('Inputs')),
      ];
      return [label, ms(line, 'planning', side), scratch, inputs];
    }),
  );
  return table(['back end', 'planning, ms', 'scratch, MiB: forward / backward', 'inputs, MiB'], rows);
}
