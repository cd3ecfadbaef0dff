// The tables of the planner, and of its plans on a GPU.
import { LINKS, RANKS_PER_HOST } from '../balance/prediction.js';
import { tokenCount } from '../harness/numbers.js';
import { type Format, figure, fixed, paragraphs, percent, table, times, whole } from './format.js';
import type { Line, Sheet } from './sheet.js';

const SOLVERS = ['contiguous', 'headTail', 'snake', 'greedy', 'refined'];

const sizeOf = (line: Line, tokens: number = 1, ranks: number = 1): string =>
  `${tokenCount(tokens * line.fact('tokens'))} on ${ranks * line.fact('ranks')}`;

export function qualityTable(sheet: Sheet): string {
  const rows = sheet
    .lines('balance/quality')
    .map((line) => [
      sizeOf(line),
      ...SOLVERS.map((solver) => line.cell('wgops', fixed(4), line.figure(solver))),
      `${whole(line.figure('nearBound'))} of ${whole(line.figure('plans'))}`,
      percent(3)(line.figure('worstGap')),
    ]);
  return table(['tokens on ranks', ...SOLVERS, 'near the bound', 'worst gap'], rows);
}

export function optimumTable(sheet: Sheet): string {
  const solvers = ['greedy', 'refined'];
  const rows = sheet
    .lines('balance/optimum')
    .map((line) => [
      `${line.text('ranks')} × ${line.text('chunks')}`,
      ...solvers.flatMap((solver) => [
        `${line.cell('wgops', whole, line.figure(`${solver}Optimal`))} of ${line.text('seeds')}`,
        percent(2)(line.figure(`${solver}Worst`)),
      ]),
    ]);
  return table(['ranks × chunks', ...solvers.flatMap((solver) => [`${solver}: optimal`, 'worst excess'])], rows);
}

export function planningTable(sheet: Sheet): string {
  const rows = sheet.lines('balance/time').flatMap((line) => {
    const row = (solver: string, size: string, name: string, base?: string): string[] => [
      solver,
      size,
      line.cell('wgops', figure, line.figure(name)),
      base ? `${times(line.figure(`${name}Ratio`))} ${base}` : '',
    ];
    return [
      row('greedy', sizeOf(line), 'greedy'),
      row('refined', sizeOf(line), 'refined', 'the first row'),
      row('refined', sizeOf(line, 10), 'longer', 'the second'),
      row('refined', sizeOf(line, 10, 10), 'wider', 'the second'),
    ];
  });
  return table(['solver', 'tokens on ranks', 'ms', 'which is'], rows);
}

export function trafficTable(sheet: Sheet): string {
  const rows = sheet
    .lines('balance/(traffic|cluster)')
    .map((line) => [
      sizeOf(line),
      ...['greedy', 'trafficAware'].map((name) => line.cell('wgops', percent(1), line.figure(name))),
      ...['overGreedy', 'worstOverGreedy'].map((name) => fixed(2)(line.figure(name))),
      whole(line.figure('ms')),
      percent(1)(line.figure('crossMachine')),
      whole(line.figure('machinesMs')),
    ]);
  const onHosts = ['on hosts of 8: between them', 'ms'];
  return table(['tokens on ranks', 'greedy', 'trafficAware', 'over greedy', 'worst seed', 'ms', ...onHosts], rows);
}

/** The slowest rank of a plan over that of the balanced one: by their loads, and by their times. */
export function gainsOf(sheet: Sheet, line: Line): [predicted: number, measured: number] {
  const balanced = sheet.line(line.name.replace(/\w+$/, 'refined'));
  return [line.fact('tiles') / balanced.fact('tiles'), line.figure('slowest') / balanced.figure('slowest')];
}

function planTable(sheet: Sheet): string {
  const rows = sheet
    .lines('ranks/')
    .map((line) => [
      sizeOf(line),
      line.leaf,
      whole(line.fact('tiles')),
      ...['slowest', 'mean'].map((name) => line.cell('wgops', figure, line.figure(name))),
      ...gainsOf(sheet, line).map(fixed(2)),
    ]);
  return table(
    ['tokens on ranks', 'plan', 'most tiles', 'slowest rank, ms', 'mean', 'over `refined`: predicted', 'measured'],
    rows,
  );
}

/** One rank's attention in two parts, over the same in one. Both directions count. */
export function splitCost(line: Line): number {
  const total = (how: string): number => line.figure(`${how}Forward`, 'cuda') + line.figure(`${how}Backward`, 'cuda');
  return total('split') / total('whole');
}

function overlapTables(sheet: Sheet): string {
  const lines = sheet.lines('overlap/');
  if (lines.length === 0) return '';
  const cell = (line: Line, format: Format, ...names: string[]): string =>
    line.cell('cuda', format, ...names.map((name) => line.figure(name, 'cuda')));
  const costs = lines.map((line) => [
    ...[line.text('mask'), sizeOf(line), whole(line.fact('fetched'))],
    ...['whole', 'split', 'routing'].map((how) => cell(line, figure, `${how}Forward`, `${how}Backward`)),
    fixed(3)(splitCost(line)),
  ]);
  const efficiencies = lines.map((line) => [
    ...[line.text('mask'), sizeOf(line)],
    ...Object.keys(LINKS).map((links) => cell(line, percent(), `${links}Overlapped`, `${links}Serial`)),
  ]);
  const speeds = Object.values(LINKS).map(({ inside, between }) => `${inside} and ${between} GB/s`);
  return paragraphs(
    'On CUDA, the rank that fetches the most keys, with 32 query heads on 8 key heads. Times are in ms, forward / backward.',
    table(
      ['mask', 'tokens on ranks', 'keys fetched', 'in one part', 'in two', 'packing and unpacking', 'two over one'],
      costs,
    ),
    'The efficiency below is a **prediction** for attention alone, with / without overlap: no run has used more than one GPU. ' +
      `It comes from those times and each rank's load and bytes, with ${RANKS_PER_HOST} GPUs a host. A column gives a GPU's ` +
      "speed each way, inside a host and between hosts. Latency, and the multiprocessors that NCCL's kernels take, are left out.",
    table(['mask', 'tokens on ranks', ...speeds], efficiencies),
  );
}

export function rankTable(sheet: Sheet): string {
  return paragraphs(planTable(sheet), overlapTables(sheet));
}
