// The frame and the marks of a chart. It has its own background, so it can be read whatever the page's is.
import { escaped } from './format.js';

export const WIDTH = 720;

// The series' colours differ in lightness as well as hue.
const STYLE = `
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 14px; font-weight: 600 } .small { font-size: 11px }
.paper { fill: #fff } .grid { stroke: #d8dee4 } .axis { stroke: #1f2328 }
.first { fill: #0b62c4 } .second { fill: #e8922c } .third { fill: #8c959f }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .paper { fill: #161b22 } .grid { stroke: #30363d } .axis { stroke: #e6edf3 }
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

export function rule(x: number, top: number, bottom: number, style: 'grid' | 'axis'): string {
  return `<path d="M${at(x)} ${at(top)}V${at(bottom)}" class="${style}"/>`;
}

/** The marks start at y = 64, under the title and a legend of the series. */
export function chart(title: string, legend: readonly string[], height: number, marks: readonly string[]): string {
  const keys = legend.flatMap((label, series) => {
    const x = 16 + 150 * series;
    return [bar(x, x + 12, 46, 12, SERIES[series]), text(x + 18, 46, label)];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" height="${height}" role="img">`,
    `<title>${escaped(title)}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect width="${WIDTH}" height="${height}" rx="8" class="paper"/>`,
    text(16, 22, title, 'start', 'title'),
    ...keys,
    ...marks,
    '</svg>\n',
  ].join('\n');
}
