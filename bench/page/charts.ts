// The charts. A figure that is missing has no bar.
import { figure } from './format.js';
import { DIRECTIONS, type Line, type Sheet } from './sheet.js';
import { bar, chart, MARGIN, rule, SERIES, TOP, text, WIDTH } from './svg.js';

const BAR = 11;
/** The height of the label above a group of bars. */
const LABEL = 24;

interface Panel {
  readonly heading: string;
  /** For each label, a value for each series. */
  readonly values: readonly (readonly number[])[];
}

/** Panels side by side on one scale, with a group of bars for each label. `mark` is a value to draw a line at. */
function groupedBars(
  title: readonly [string, string],
  legend: readonly string[],
  labels: readonly string[],
  panels: readonly Panel[],
  mark?: number,
): string {
  const pitch = (BAR + 1) * legend.length + LABEL;
  const bottom = TOP + pitch * labels.length;
  const width = (WIDTH - MARGIN) / panels.length;
  const largest = Math.max(mark ?? 0, ...panels.flatMap(({ values }) => values.flat().filter(Number.isFinite)));
  const scale = (width - 42) / largest;
  const marks = panels.flatMap(({ heading, values }, panel) => {
    const x = MARGIN + width * panel;
    const bars = values.flatMap((group, row) =>
      group.flatMap((value, series) => {
        const y = TOP + pitch * row + LABEL + (BAR + 1) * (series + 0.5);
        if (!Number.isFinite(value)) return [];
        return [
          bar(x, x + scale * value, y, BAR, SERIES[series]),
          text(x + scale * value + 4, y, figure(value), 'start', 'small'),
        ];
      }),
    );
    const line = mark
      ? [rule(x + scale * mark, TOP, bottom), text(x + scale * mark, bottom + 12, `${mark}×`, 'middle')]
      : [];
    return [text(x, TOP - 10, heading, 'start', 'title'), ...line, ...bars];
  });
  const names = labels.map((label, row) => text(MARGIN, TOP + pitch * row + LABEL - 10, label));
  return chart(title, legend, bottom + 26, [...names, ...marks]);
}

function rateChart(sheet: Sheet): string {
  const lines = sheet.lines('attention/8K/d128/');
  const panels = DIRECTIONS.map((direction) => ({
    heading: direction,
    values: lines.map((line) => ['cuda', 'wgops', 'flex'].map((side) => line.teraflops(direction, side))),
  }));
  const labels = lines.map(({ leaf }) => leaf);
  return groupedBars(
    ['Attention, in TFLOP/s', 'at 8K tokens, f16, D = 128'],
    ['wgops, CUDA', 'wgops, WebGPU', 'FlexAttention'],
    labels,
    panels,
  );
}

function lengthChart(sheet: Sheet): string {
  const lengths = ['8K', '32K', '128K'];
  const masks = [...new Set(sheet.lines('attention/').map(({ leaf }) => leaf))];
  const panels = [128, 64].map((headSize) => ({
    heading: `D = ${headSize}`,
    values: masks.map((mask) =>
      lengths.map((length) => sheet.line(`attention/${length}/d${headSize}/${mask}`).ratio('flex', DIRECTIONS, 'cuda')),
    ),
  }));
  const legend = lengths.map((length) => `${length} tokens`);
  const title = ["wgops's speed over FlexAttention's", 'on CUDA, forward plus backward'] as const;
  return groupedBars(title, legend, masks, panels, 1);
}

/** Bars from 1, each under its name, on a logarithmic scale: half as fast is as long as twice as fast. */
function operatorChart(sheet: Sheet): string {
  const [one, perOctave, pitch, octaves] = [172, 34, 30, [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5]];
  const lines = sheet
    .lines('(norm|indexing|elementwise|sparse|matmul)/')
    .filter(({ speedUp }) => Number.isFinite(speedUp));
  const bottom = TOP + pitch * lines.length;
  const grid = octaves.flatMap((octave) => [
    rule(one + perOctave * octave, TOP, bottom),
    text(one + perOctave * octave, TOP - 10, octave < 0 ? `1/${2 ** -octave}` : `${2 ** octave}`, 'middle'),
  ]);
  const marksOf = ({ name, speedUp }: Line, row: number): string[] => {
    const y = TOP + pitch * (row + 1) - BAR / 2;
    const end = one + perOctave * Math.min(Math.max(Math.log2(speedUp), -4.5), 5.5);
    const wins = speedUp >= 1;
    return [
      text(MARGIN, y - BAR - 3, name, 'start', 'small'),
      bar(one, end, y, BAR, SERIES[wins ? 0 : 1]),
      text(one + (wins ? -4 : 4), y, figure(speedUp), wins ? 'end' : 'start', 'small'),
    ];
  };
  const marks = [...grid, ...lines.flatMap(marksOf)];
  return chart(
    ["wgops's speed over PyTorch's", 'for the other operators, on WebGPU'],
    ['wgops is faster', 'PyTorch is faster'],
    bottom + 12,
    marks,
  );
}

/** By the name of the file. */
export const CHARTS: Readonly<Record<string, (sheet: Sheet) => string>> = {
  'attention.svg': rateChart,
  'lengths.svg': lengthChart,
  'operators.svg': operatorChart,
};
