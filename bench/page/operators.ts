// The tables of the other operators, and of a training step.
import { figure, percent, table, whole } from './format.js';
import type { Line, Sheet } from './sheet.js';

const microseconds = (line: Line, side: string): string => line.cell(side, figure, 1000 * line.figure('call', side));

/** The function's name, with whatever follows it as plain words. */
const callOf = (line: Line): string => line.text('call').replace(/^\w+/, '`$&`');

/** A section whose rows have one peer, and the `facts` that tell them apart. */
export function operatorTable(sheet: Sheet, section: string, facts: readonly string[]): string {
  const lines = sheet.lines(`${section}/`);
  const share = (line: Line): number => line.figure('bytes') / line.figure('call') / 1e6 / sheet.memoryCeiling;
  const hasShares = lines.some((line) => Number.isFinite(share(line)));
  const rows = lines.map((line) => [
    callOf(line),
    ...facts.map((fact) => line.text(fact)),
    microseconds(line, 'wgops'),
    microseconds(line, 'pytorch'),
    figure(line.speedUp),
    ...(hasShares ? [percent()(share(line))] : []),
  ]);
  return table(
    ['call', ...facts, 'wgops, µs', 'PyTorch, µs', 'ratio', ...(hasShares ? ['of the memory ceiling'] : [])],
    rows,
  );
}

export function indexingTable(sheet: Sheet): string {
  const rows = sheet
    .lines('indexing/')
    .map((line) => [
      line.text('call'),
      line.text('pass').replace('prepared', 'gradient, ids prepared'),
      line.text('ids'),
      ...['wgops', 'index', 'embedding'].map((side) => microseconds(line, side)),
      figure(line.speedUp),
    ]);
  return table(
    ['lookup', 'pass', 'ids', 'wgops, µs', "PyTorch's indexing", 'its `embedding`', 'ratio to the faster'],
    rows,
  );
}

/** Of a product, in TFLOP/s. */
function productRate(line: Line, side: string): string {
  const work = 2 * line.fact('rows') * line.fact('inner') * line.fact('columns');
  return line.cell(side, figure, work / line.figure('call', side) / 1e9);
}

export function matmulTable(sheet: Sheet): string {
  const rows = sheet
    .lines('matmul/')
    .map((line) => [
      line.leaf,
      line.text('dtype'),
      ['rows', 'inner', 'columns'].map((length) => whole(line.fact(length))).join(' × '),
      productRate(line, 'wgops'),
      productRate(line, 'pytorch'),
      figure(line.speedUp),
    ]);
  return table(['case', 'dtype', 'rows × inner × columns', 'wgops', 'PyTorch', 'ratio'], rows);
}

const LIBRARIES = {
  wgops: 'wgops',
  pytorch: 'PyTorch, with the documents as a dense mask',
  pytorchCausal: 'PyTorch, with only a causal mask',
  jax: 'jax-js',
};

export function trainTable(sheet: Sheet): string {
  const rows = sheet
    .lines('train')
    .flatMap((line) =>
      Object.entries(LIBRARIES).map(([side, label]) => [
        label,
        line.cell(side, figure, line.figure('step', side)),
        whole((1000 * line.fact('windows') * line.fact('window')) / line.figure('step', side)),
        side === 'wgops' ? '' : figure(line.ratio(side, ['step'])),
      ]),
    );
  return table(['library', 'ms a step', 'tokens a second', 'ratio'], rows);
}
