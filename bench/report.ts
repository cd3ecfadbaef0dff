export const K = 2 ** 10;
export const M = 2 ** 20;

export type Row = Readonly<Record<string, string>>;

/** Whether each target, in words, is met. */
export type Targets = Readonly<Record<string, boolean>>;

export const median = (values: readonly number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
export const percent = (share: number, digits: number = 1): string => `${(100 * share).toFixed(digits)}%`;
export const tokenCount = (tokens: number): string => (tokens < M ? `${tokens / K}K` : `${tokens / M}M`);

/** Three significant digits, or all of a whole part that has more. A figure that was not measured is a dash. */
export function figure(value: number | undefined): string {
  if (value === undefined) return '–';
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** Prints a Markdown table, then whether each target is met. */
export function print(title: string, rows: readonly Row[], targets: Targets = {}): void {
  if (rows.length === 0) return;
  const header = Object.keys(rows[0]);
  const lines = [header, header.map(() => '---'), ...rows.map((row) => Object.values(row))];
  const widths = header.map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  console.log(`\n${title}\n`);
  for (const cells of lines) console.log(`| ${cells.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`);
  if (Object.keys(targets).length > 0) console.log();
  for (const [target, met] of Object.entries(targets)) console.log(`${met ? 'met' : 'MISSED'}: ${target}`);
}

/** Reports a fault or a wrong result. The run goes on, but will exit with an error. */
export function fail(what: string, why: unknown): void {
  console.log(`FAILED: ${what}: ${why instanceof Error ? why.message : why}`);
  process.exitCode = 1;
}

/** Makes a row of each case and prints them. A fault ends the table, but the rows before it are still printed. */
export async function printEach<T>(title: string, cases: readonly T[], rowOf: (of: T) => Promise<Row>): Promise<void> {
  const rows: Row[] = [];
  try {
    for (const one of cases) rows.push(await rowOf(one));
  } finally {
    print(title, rows);
  }
}
