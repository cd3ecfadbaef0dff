import { max } from '../chunks.js';
import type { Plan } from '../plan.js';
import type { Input } from './input.js';
import { formatCount } from './limits.js';

const MAX_LINES = 20;

const counted = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
const percent = (part: number, whole: number): string => `${(whole === 0 ? 0 : (100 * part) / whole).toFixed(1)}%`;

function alignColumns(rows: readonly string[][]): string[] {
  const widths = rows[0].map((_, column) => max(rows.map((row) => row[column].length)));
  return rows.map((row) =>
    row.map((cell, at) => (at === 0 ? cell.padEnd(widths[at]) : cell.padStart(widths[at]))).join('  '),
  );
}

/** One of the reader's notes, as in `passed over a title: lines 1, 2`. */
export function describeNote(action: string, lines: readonly number[]): string {
  const more = lines.length > MAX_LINES ? `, … (${formatCount(lines.length)} in all)` : '';
  return lines.length === 0
    ? action
    : `${action}: line${lines[1] ? 's' : ''} ${lines.slice(0, MAX_LINES).join(', ')}${more}`;
}

/** The table that compares `plans`, which share a mask and its chunks. */
export function report(
  { lengths }: Input,
  plans: readonly Plan[],
  chosen: Plan,
  { ranksPerMachine, bytesPerKey }: { readonly ranksPerMachine?: number; readonly bytesPerKey?: number },
): string {
  const showMachines = ranksPerMachine !== undefined;
  const unit = bytesPerKey === undefined ? 'keys' : 'bytes';
  const header = ['  solver', 'largest load', 'imbalance', `${unit} moved`, 'of all-gather', 'busiest rank'];
  const rows = plans.map((plan) => {
    const { total, allGather, received, withinMachine, crossMachine } = plan.traffic({ bytesPerKey });
    return [
      `${plan === chosen ? '*' : ' '} ${plan.solver}`,
      formatCount(max(plan.loads)),
      plan.imbalance.toFixed(4),
      formatCount(total),
      percent(total, allGather),
      formatCount(max(received)),
      ...(showMachines ? [withinMachine, crossMachine].map(formatCount) : []),
    ];
  });
  const source = lengths ? `in ${counted(lengths.length, 'document')}` : 'of a saved mask';
  const chunks = `${counted(chosen.scores.length, 'chunk')} of ${formatCount(chosen.chunkSize)}`;
  return [
    `${counted(chosen.length, 'token')} ${source}, as ${chunks} on ${counted(chosen.ranks, 'rank')}`,
    '',
    ...alignColumns([[...header, ...(showMachines ? ['within machines', 'across machines'] : [])], ...rows]),
    '',
    `Loads count ${chosen.cost}; no plan's largest is below ${formatCount(Math.ceil(chosen.lowerBound))}. Imbalance is the largest over the mean.`,
    `"Busiest rank" is the most ${unit} that one rank receives. * is the plan for --json and --svg.`,
    '',
  ].join('\n');
}
