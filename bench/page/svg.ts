// The frame and the marks of a chart. It has its own background, so it can be read whatever the page's is.
import { escaped } from './format.js';

/** So narrow that a phone shows a chart at nearly its own size. */
export const WIDTH = 380;
export const MARGIN = 10;
/** Where the marks may start, under the title and the legend. */
export const TOP = 96;

// The series' colours differ in lightness as well as hue.
const STYLE = `
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 14px; font-weight: 600 } .small { font-size: 12px }
.paper { fill: #fff } .grid { stroke: #d8dee4 }
.first { fill: #0b62c4 } .second { fill: #e8922c } .third { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #161b22 } .grid { stroke: #30363d }
  .first { fill: #4c9aff } .second { fill: #ffc470 } .third { fill: #8b949e }
}`;

export const SERIES = ['first', 'second', 'third'] as const;

const at = (value: number): string => `${Number(value.toFixed(1))}`;

/** Centred on `y`. */
export function text(
  x: number,
  y: number,
  words: string,
  anchor: 'start' | 'middle' | 'end' = 'start',
  style?: string,
): string {
  return `<text x="${at(x)}" y="${at(y + 4)}" text-anchor="${anchor}"${style ? ` class="${style}"` : ''}>${escaped(words)}</text>`;
}

/** Between two `x`, in either order. */
export function bar(from: number, to: number, y: number, height: number, style: string): string {
  const [x, width] = [Math.min(from, to), Math.abs(to - from)];
  return `<rect x="${at(x)}" y="${at(y - height / 2)}" width="${at(width)}" height="${height}" class="${style}"/>`;
}

export function rule(x: number, top: number, bottom: number): string {
  return `<path d="M${at(x)} ${at(top)}V${at(bottom)}" class="grid"/>`;
}

/** A title's two lines, and a legend of the series, above the marks. */
export function chart(
  title: readonly [string, string],
  legend: readonly string[],
  height: number,
  marks: readonly string[],
): string {
  const keys = legend.flatMap((label, series) => {
    const x = MARGIN + ((WIDTH - MARGIN) / legend.length) * series;
    return [bar(x, x + 10, 60, 10, SERIES[series]), text(x + 14, 60, label, 'start', 'small')];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" height="${height}" role="img">`,
    `<title>${escaped(title.join(' '))}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="8" class="paper"/>`,
    text(MARGIN, 18, title[0], 'start', 'title'),
    text(MARGIN, 37, title[1]),
    ...keys,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
