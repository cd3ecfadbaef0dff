import { argumentError, checkInteger, checkOptions } from '@wgops/core/internal';
import { checkMask, type Mask, type MaskPlane, planeIndex } from './mask.js';

/** Which plane of a mask to draw, and how finely. */
export interface PictureOptions extends MaskPlane {
  /** The most cells along either side, up to 2,048; 32 by default for text and 128 otherwise. */
  readonly cells?: number;
}

/** Options of {@link maskToSvg}. */
export interface SvgOptions extends PictureOptions {
  /** The picture's accessible name, which browsers show as a tooltip. */
  readonly title?: string;
}

/** A mask scaled down to a grid of cells. The last row and column of cells may cover fewer tokens. */
export interface MaskDensity {
  /** Cells down the grid. */
  readonly rows: number;
  /** Cells across the grid. */
  readonly columns: number;
  /** Query rows in a cell. */
  readonly cellRows: number;
  /** Keys in a cell. */
  readonly cellKeys: number;
  /** The exact share of each cell's elements that is visible, row-major. */
  readonly shares: Float64Array;
}

const OPTIONS = ['batch', 'head', 'cells'];
const MAX_CELLS = 2048;

function measure(operator: string, mask: Mask, options: PictureOptions, defaultCells: number): MaskDensity {
  checkMask(operator, 'mask', mask);
  const { batch, head, cells = defaultCells } = options;
  checkInteger(operator, 'cells', cells, 1, MAX_CELLS);
  planeIndex(operator, mask, { batch, head });
  const cellRows = Math.ceil(mask.queryLength / cells) || 1;
  const cellKeys = Math.ceil(mask.keyLength / cells) || 1;
  const rows = Math.ceil(mask.queryLength / cellRows);
  const columns = Math.ceil(mask.keyLength / cellKeys);

  // Differences down each column. All rows from `row` on are part of its own cell and the whole of every later one.
  const steps = new Float64Array((rows + 2) * columns);
  const addFrom = (row: number, column: number, sign: number): void => {
    const cell = Math.floor(row / cellRows);
    const before = row - cell * cellRows;
    steps[cell * columns + column] += sign * (cellRows - before);
    steps[(cell + 1) * columns + column] += sign * before;
  };
  const addRun = (key: number, start: number, end: number): void => {
    const column = Math.floor(key / cellKeys);
    addFrom(start, column, 1);
    addFrom(end, column, -1);
  };
  mask.forEachVisibleRun(addRun, { batch, head });

  const shares = new Float64Array(rows * columns);
  for (let column = 0; column < columns; column++) {
    const width = Math.min(cellKeys, mask.keyLength - column * cellKeys);
    for (let row = 0, visible = 0; row < rows; row++) {
      visible += steps[row * columns + column];
      shares[row * columns + column] = visible / (width * Math.min(cellRows, mask.queryLength - row * cellRows));
    }
  }
  return { rows, columns, cellRows, cellKeys, shares };
}

/**
 * Scales a mask down for drawing, in time linear in its length plus the number of cells.
 *
 * @example
 * ```ts
 * const { rows, columns, shares } = maskDensity(masks.causal(4), { cells: 2 });
 * console.log(rows, columns, shares); // 2, 2, [0.75, 0, 1, 0.75]
 * ```
 */
export function maskDensity(mask: Mask, options: PictureOptions = {}): MaskDensity {
  checkOptions('maskDensity', options, OPTIONS);
  return measure('maskDensity', mask, options, 128);
}

/** 0 only if nothing is visible and 4 only if everything is, so that a thin diagonal or a small hole still shows. */
function shadeOf(share: number): number {
  return share === 1 ? 4 : Math.ceil(share * 3);
}

/** Two characters a cell, which is about square on a terminal. */
const GLYPHS = ['· ', '░░', '▒▒', '▓▓', '██'];

/** Draws a mask with queries down and keys across: `█` is visible, `·` hidden, and the shades are partly visible. */
export function maskToText(mask: Mask, options: PictureOptions = {}): string {
  checkOptions('maskToText', options, OPTIONS);
  const { rows, columns, shares } = measure('maskToText', mask, options, 32);
  return Array.from({ length: rows }, (_, row) => {
    const cells = shares.subarray(row * columns, (row + 1) * columns);
    return Array.from(cells, (share) => GLYPHS[shadeOf(share)])
      .join('')
      .trimEnd();
  }).join('\n');
}

const FILLS = ['#eef1f5', '#a9c1e8', '#7ba0db', '#4d7fce', '#1f5fc1'];
const SVG_PIXELS = 384;

/** Escapes markup, and replaces the control characters and lone surrogates that XML forbids. */
function escapeXml(text: string): string {
  return text
    .replace(/[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu, '\uFFFD')
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * Draws a mask as a square SVG document, with queries down, keys across and visible elements dark.
 *
 * @example
 * ```ts
 * const svg = maskToSvg(masks.causalDocument([6, 11, 7]), { title: 'Three documents' });
 * console.log(svg.startsWith('<svg')); // true
 * ```
 */
export function maskToSvg(mask: Mask, options: SvgOptions = {}): string {
  checkOptions('maskToSvg', options, [...OPTIONS, 'title']);
  const { rows, columns, cellRows, cellKeys, shares } = measure('maskToSvg', mask, options, 128);
  const { title = `Attention mask of ${mask.queryLength} queries and ${mask.keyLength} keys` } = options;
  if (typeof title !== 'string') throw argumentError('INVALID_ARGUMENT', 'maskToSvg', 'title', 'a string', title);

  const outlines = FILLS.map(() => '');
  for (let row = 0; row < rows; row++) {
    for (let start = 0, end = 0; start < columns; start = end) {
      const shade = shadeOf(shares[row * columns + start]);
      while (end < columns && shadeOf(shares[row * columns + end]) === shade) end++;
      outlines[shade] += `M${start} ${row}H${end}v1H${start}z`;
    }
  }
  // The view box cuts the last cells to the tokens that they hold.
  const viewBox = `0 0 ${mask.keyLength / cellKeys} ${mask.queryLength / cellRows}`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="${SVG_PIXELS}" height="${SVG_PIXELS}" viewBox="${viewBox}" preserveAspectRatio="none" shape-rendering="crispEdges">`,
    `<title>${escapeXml(title)}</title>`,
    ...outlines.flatMap((outline, shade) => (outline ? [`<path fill="${FILLS[shade]}" d="${outline}"/>`] : [])),
    '</svg>\n',
  ].join('\n');
}
