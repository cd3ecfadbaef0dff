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
const peerHeader = (peers: readonly string[]): string[] => peers.flatMap((peer) => [PEERS[peer], 'ratio']);
const peerCells = (line: Line, peers: readonly string[]): string[] =>
  peers.flatMap((peer) => [rates(line, peer), figure(line.ratio(peer))]);

/** The twelve masks at one length, with a table for each head size. */
export function maskTables(sheet: Sheet, length: string): string {
  const peers = Object.keys(PEERS);
  const tables = [128, 64].map((headSize) => {
    const pattern = `attention/${length}/d${headSize}/`;
    const rows = sheet.lines(pattern).map((line) => {
      const visible = line.fact('visible') / line.fact('batch') / line.fact('keyLength') ** 2;
      return [line.leaf, percent()(visible), rates(line), ...peerCells(line, peers)];
    });
    const mean = geometricMean(sheet.all(pattern, 12, (line) => line.ratio('flex')));
    if (Number.isFinite(mean)) rows.push(['geometric mean', '', '', '', figure(mean), '', '', '', '']);
    return table([`${length}, D = ${headSize}`, 'visible', 'wgops', ...peerHeader(peers)], rows);
  });
  return paragraphs(...tables);
}

export function groupedTable(sheet: Sheet): string {
  const peers = ['flex', 'cudnn'];
  const rows = sheet
    .lines('grouped/')
    .map((line) => [
      line.leaf,
      line.text('batch'),
      `${line.text('queryHeads')} on ${line.text('keyHeads')}`,
      rates(line),
      ...peerCells(line, peers),
    ]);
  return table(['mask', 'batch', 'heads', 'wgops', ...peerHeader(peers)], rows);
}

export function freshMaskTable(sheet: Sheet): string {
  const steps = { step: 'with a fresh mask', planned: 'with a mask planned beforehand' };
  const rows = sheet
    .lines('fresh-mask')
    .flatMap((line) =>
      Object.entries(steps).map(([name, label]) => [
        label,
        ms(line, name),
        ms(line, name, 'flex'),
        figure(line.ratio('flex', [name])),
      ]),
    );
  return table(['a step', 'wgops, ms', 'FlexAttention, ms', 'ratio'], rows);
}

export function jaxTable(sheet: Sheet): string {
  const rows = sheet
    .lines('jax/')
    .map((line) => [line.leaf, ms(line, 'step'), ms(line, 'step', 'jax'), figure(line.ratio('jax', ['step']))]);
  return table(['dtype', 'wgops, ms', 'jax-js, ms', 'ratio'], rows);
}

export function decodingTable(sheet: Sheet): string {
  const rows = sheet
    .lines('decoding/')
    .map((line) => [
      line.text('dtype'),
      tokenCount(line.fact('keyLength')),
      line.text('queryLength'),
      ...['wgops', 'flex', 'flash', 'cudnn'].map((side) =>
        line.cell(side, figure, 1000 * line.figure('forward', side)),
      ),
      figure(line.best('forward') / line.figure('forward')),
      percent()(line.keyRate / sheet.memoryCeiling),
    ]);
  const header = ['dtype', 'keys', 'queries', 'wgops, µs', 'FlexAttention', 'FlashAttention', 'cuDNN'];
  return table([...header, 'ratio to the fastest', 'of the memory ceiling'], rows);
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
    .map((line) => [
      SHAPES[line.leaf] ?? line.leaf,
      ...DIRECTIONS.map((direction) => line.cell('wgops', figure, line.teraflops(direction))),
    ]);
  return table(['case', 'forward', 'backward'], rows);
}

export function firstCallTable(sheet: Sheet): string {
  const rows = sheet
    .lines('first-call/')
    .map((line) => [
      line.text('dtype'),
      line.text('headSize'),
      ...DIRECTIONS.map((direction) => ms(line, direction)),
      ...['warmUp', 'stall', 'step'].map((name) => ms(line, name, 'warmed')),
    ]);
  return table(
    [
      'dtype',
      'D',
      'first forward, ms',
      'first backward',
      '`warmUp` of both',
      'its longest stall',
      'both calls after it',
    ],
    rows,
  );
}

export function memoryTable(sheet: Sheet): string {
  const rows = sheet
    .lines('memory')
    .map((line) => [
      ms(line, 'planning'),
      line.cell('wgops', figure, ...DIRECTIONS.map((direction) => line.figure(`${direction}Scratch`) / M)),
      line.cell('wgops', whole, ...DIRECTIONS.map((direction) => line.figure(`${direction}Inputs`) / M)),
    ]);
  return table(['planning, ms', 'scratch, MiB: forward / backward', 'inputs, MiB'], rows);
}
