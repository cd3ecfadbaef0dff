import { argumentError } from '@wgops/core/internal';
import { maskDensity } from '@wgops/mask';
import { max, range } from './chunks.js';
import { Plan } from './plan.js';

/** The layout, in pixels: a strip of owners, the mask, then the loads, all `SIDE` high. */
const MARGIN = 20;
const TOP = 76;
const SIDE = 512;
const STRIP = 22;
const MASK_LEFT = MARGIN + STRIP + 4;
const BARS_LEFT = MASK_LEFT + SIDE + 52;
const BARS_WIDTH = 260;
const WIDTH = BARS_LEFT + BARS_WIDTH + 90;
const HEIGHT = TOP + SIDE + 36;
const LINE = 14;

const round = (value: number): number => Math.round(value * 100) / 100;
const count = (value: number): string => Math.round(value).toLocaleString('en-US');
const box = (x: number, y: number, width: number, height: number): string =>
  `M${round(x)} ${round(y)}h${round(width)}v${round(height)}h${round(-width)}z`;
const label = (x: number, y: number, text: string, attributes: string = ''): string =>
  `<text x="${round(x)}" y="${round(y)}"${attributes && ` ${attributes}`}>${text}</text>`;

/** Steps of the golden angle keep neighbouring ranks apart in hue, however many there are. */
function colourOf(rank: number): string {
  return `hsl(${Math.round(215 + rank * 137.5) % 360},68%,${rank % 2 === 0 ? 42 : 52}%)`;
}

/** A band of its owner's colour behind each chunk's rows. Chunks thinner than half a pixel are sampled. */
function drawOwners(plan: Plan): string[] {
  const step = Math.ceil(plan.owners.length / (2 * SIDE));
  const yOf = (chunk: number): number => round(TOP + SIDE * Math.min((chunk * plan.chunkSize) / plan.length, 1));
  const outlines = new Map<number, string>();
  for (let chunk = 0; chunk < plan.owners.length; chunk += step) {
    const [y, height] = [yOf(chunk), yOf(chunk + step) - yOf(chunk)];
    const band = box(MARGIN, y, STRIP, height) + box(MASK_LEFT, y, SIDE, height);
    outlines.set(plan.owners[chunk], (outlines.get(plan.owners[chunk]) ?? '') + band);
  }
  return [...outlines].map(([rank, outline]) => `<path fill="${colourOf(rank)}" d="${outline}"/>`);
}

/** Paints over the bands where the mask hides most of a cell: wholly if it hides all, else by half. */
function drawHidden({ mask, length }: Plan): string[] {
  const { rows, columns, cellRows, shares } = maskDensity(mask, { cells: SIDE / 2 });
  const edge = (cell: number): number => Math.round(SIDE * Math.min((cell * cellRows) / length, 1));
  const cover = (opacity: number, isCovered: (share: number) => boolean): string => {
    let outline = '';
    for (let row = 0; row < rows; row++) {
      for (let start = 0, end = 0; start < columns; start = ++end) {
        while (end < columns && isCovered(shares[row * columns + end])) end++;
        if (end === start) continue;
        outline += box(MASK_LEFT + edge(start), TOP + edge(row), edge(end) - edge(start), edge(row + 1) - edge(row));
      }
    }
    return `<path fill="#f1f3f6" fill-opacity="${opacity}" d="${outline}"/>`;
  };
  return [cover(1, (share) => share === 0), cover(0.5, (share) => share > 0 && share < 0.5)];
}

function drawLoads({ ranks, loads, lowerBound }: Plan): string[] {
  const pitch = Math.min(SIDE / ranks, 64);
  const scale = BARS_WIDTH / (max(loads) || 1);
  const labelEvery = 2 ** Math.max(Math.ceil(Math.log2(LINE / pitch)), 0);
  const bars = range(ranks).flatMap((rank) => {
    const y = TOP + rank * pitch;
    const outline = box(BARS_LEFT, y, loads[rank] * scale, pitch < 4 ? pitch : 0.8 * pitch);
    const bar = `<path fill="${colourOf(rank)}" d="${outline}"/>`;
    if (rank % labelEvery !== 0) return [bar];
    const baseline = y + 0.4 * pitch + 4;
    return [
      bar,
      label(BARS_LEFT - 6, baseline, String(rank), 'text-anchor="end"'),
      label(BARS_LEFT + BARS_WIDTH + 6, baseline, count(loads[rank])),
    ];
  });
  const x = round(BARS_LEFT + lowerBound * scale);
  const bottom = TOP + ranks * pitch + 4;
  return [
    ...bars,
    `<path stroke="#1b2430" stroke-dasharray="4 3" d="M${x} ${TOP - 4}V${round(bottom)}"/>`,
    label(x, bottom + LINE, `lower bound ${count(lowerBound)}`, 'text-anchor="middle"'),
  ];
}

/**
 * Draws a plan as an SVG document: the mask, with each row in the colour of its rank, beside each rank's load. Of a
 * mask with several batch items or heads it shows the first.
 *
 * @example
 * ```ts
 * const svg = planToSvg(planBalance(masks.causal(4096), { ranks: 4 }));
 * console.log(svg.startsWith('<svg')); // true
 * ```
 */
export function planToSvg(plan: Plan): string {
  if (!(plan instanceof Plan)) throw argumentError('INVALID_ARGUMENT', 'planToSvg', 'plan', 'a Plan', plan);
  const title = `${count(plan.length)} tokens on ${count(plan.ranks)} ranks, in chunks of ${count(plan.chunkSize)}`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" role="img" width="${WIDTH}" height="${HEIGHT}" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="system-ui, sans-serif" font-size="12" fill="#1b2430">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    label(MARGIN, 28, title, 'font-size="16" font-weight="600"'),
    label(MARGIN, 46, `${plan.solver}: the largest load is ${plan.imbalance.toFixed(4)} times the mean`),
    label(MARGIN, TOP - 8, 'Queries down, coloured by rank; keys across'),
    label(BARS_LEFT, TOP - 8, `Load of each rank, in ${plan.cost}`),
    '<g shape-rendering="crispEdges">',
    ...drawOwners(plan),
    ...drawHidden(plan),
    '</g>',
    ...drawLoads(plan),
    '</svg>\n',
  ].join('\n');
}
