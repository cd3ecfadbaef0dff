// The charts. A figure that is missing has no bar.
import { figure } from './format.js';
import { DIRECTIONS, type Line, type Sheet } from './sheet.js';
import { bar, chart, rule, SERIES, text, WIDTH } from './svg.js';

const TOP = 88;
const LABELS = 140;
const BAR = 11;

interface Panel {
  readonly heading: string;
  /** For each label, a value for each series. */
  readonly values: readonly (readonly number[])[];
}

/** Panels side by side on one scale, with a group of bars for each label. `mark` is a value to draw a line at. */
function groupedBars(
  title: string,
  legend: readonly string[],
  labels: readonly string[],
  panels: readonly Panel[],
  mark?: number,
): string {
  const pitch = (BAR + 1) * legend.length + 10;
  const bottom = TOP + pitch * labels.length;
  const width = (WIDTH - LABELS) / panels.length;
  const largest = Math.max(mark ?? 0, ...panels.flatMap(({ values }) => values.flat().filter(Number.isFinite)));
  const scale = (width - 56) / largest;
  const marks = panels.flatMap(({ heading, values }, panel) => {
    const x = LABELS + width * panel;
    const bars = values.flatMap((group, row) =>
      group.flatMap((value, series) => {
        const y = TOP + pitch * row + 10 + (BAR + 1) * series;
        if (!Number.isFinite(value)) return [];
        return [
          bar(x, x + scale * value, y, BAR, SERIES[series]),
          text(x + scale * value + 4, y, figure(value), 'start', 'small'),
        ];
      }),
    );
    const line = mark
      ? [rule(x + scale * mark, TOP, bottom, 'grid'), text(x + scale * mark, TOP - 12, `${mark}×`, 'middle')]
      : [];
    return [text(x, TOP - 12, heading), ...line, ...bars, rule(x, TOP, bottom, 'axis')];
  });
  const names = labels.map((label, row) => text(LABELS - 8, TOP + pitch * (row + 0.5), label, 'end'));
  return chart(title, legend, bottom + 12, [...names, ...marks]);
}

function rateChart(sheet: Sheet): string {
  const lines = sheet.lines('attention/8K/d128/');
  const panels = DIRECTIONS.map((direction) => ({
    heading: direction,
    values: lines.map((line) => ['cuda', 'wgops', 'flex'].map((side) => line.teraflops(direction, side))),
  }));
  const labels = lines.map(({ leaf }) => leaf);
  return groupedBars(
    'Attention at 8K tokens, f16, D = 128, in TFLOP/s',
    ['wgops on CUDA', 'wgops on WebGPU', 'FlexAttention'],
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
  return groupedBars("Forward plus backward: wgops's speed on CUDA over FlexAttention's", legend, masks, panels, 1);
}

/** Bars from 1 on a logarithmic scale, so that half as fast is as long as twice as fast. */
function operatorChart(sheet: Sheet): string {
  const [one, perOctave, pitch, octaves] = [470, 40, 15, [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5]];
  const lines = sheet
    .lines('(norm|indexing|elementwise|sparse|matmul)/')
    .filter(({ speedUp }) => Number.isFinite(speedUp));
  const bottom = TOP + pitch * lines.length;
  const grid = octaves.flatMap((octave) => [
    rule(one + perOctave * octave, TOP, bottom, octave === 0 ? 'axis' : 'grid'),
    text(one + perOctave * octave, TOP - 12, octave < 0 ? `1/${2 ** -octave}` : `${2 ** octave}`, 'middle'),
  ]);
  const marksOf = ({ name, speedUp }: Line, row: number): string[] => {
    const y = TOP + pitch * (row + 0.5);
    const end = one + perOctave * Math.min(Math.max(Math.log2(speedUp), -4.5), 5.5);
    const wins = speedUp >= 1;
    return [
      text(16, y, name, 'start', 'small'),
      bar(one, end, y, BAR, SERIES[wins ? 0 : 1]),
      text(one + (wins ? -4 : 4), y, figure(speedUp), wins ? 'end' : 'start', 'small'),
    ];
  };
  const marks = [...grid, ...lines.flatMap(marksOf)];
  return chart(
    "The other operators: wgops's speed over PyTorch's",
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
