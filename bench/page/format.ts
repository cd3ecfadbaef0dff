// Figures and tables as text. A figure that was not measured is NaN, and shows as a dash.

export const DASH = '–';

export type Format = (value: number) => string;

const orDash =
  (format: Format): Format =>
  (value) =>
    Number.isFinite(value) ? format(value) : DASH;

export const whole: Format = orDash((value) => Math.round(value).toLocaleString('en-US'));
/** Three significant digits, or all of a whole part that has more. */
export const figure: Format = orDash((value) => (value >= 99.95 ? whole(value) : value.toPrecision(3)));
export const fixed = (digits: number): Format => orDash((value) => value.toFixed(digits));
export const percent = (digits: number = 0): Format => orDash((share) => `${(100 * share).toFixed(digits)}%`);
export const withUnit = (format: Format, unit: string): Format => orDash((value) => `${format(value)}${unit}`);
export const times: Format = withUnit(figure, '×');

/** Text that stays text, in Markdown and in XML. Brackets make a link only with what follows them. */
export function escaped(text: string | number): string {
  return `${text}`.replace(/\s+/g, ' ').replace(/[&<>"|`*_\\]|(?<=\])[([]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** A Markdown table. With no rows it is nothing. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return '';
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  return [line(header), `|${'---|'.repeat(header.length)}`, ...rows.map(line)].join('\n');
}

/** Those that are not empty. */
export const paragraphs = (...parts: readonly string[]): string => parts.filter(Boolean).join('\n\n');
