// What is said of the results as a whole: the machines, the ceilings, the checks, and the README's headline.
import type { Run } from '../harness/results.js';
import { rates } from './attention.js';
import { escaped, figure, paragraphs, table, whole } from './format.js';
import type { Line, Sheet } from './sheet.js';

const sectionOf = ({ name }: { name: string }): string => escaped(name.split('/')[0]);

/** Dawn names a device as `nvidia-h200`. */
const gpuOf = ({ gpu = '' }: Run): string =>
  escaped(gpu.replace(/^nvidia-.*/, (name) => name.toUpperCase().replaceAll('-', ' ')));

function setUpOf(run: Run): string {
  const versions = Object.entries(run.versions).map(([library, version]) => `${library} ${version}`);
  const gpu = run.gpu ? `${gpuOf(run)} (driver ${escaped(run.driver ?? 'unknown')}) and ` : '';
  return `on ${escaped(run.date)}, on ${gpu}${escaped(run.cpu)}, with ${escaped(versions.join(', '))}`;
}

/** A sentence for each day and set-up. If there are several, each names the sections that it has rows of. */
export function machines({ results: { runs, rows } }: Sheet): string {
  const setUps = runs.map(setUpOf);
  const sentences = [...new Set(setUps)].map((setUp, _, { length }) => {
    const sections = [...new Set(rows.filter((row) => setUps[row.run] === setUp).map(sectionOf))];
    return `${length > 1 ? `Rows of ${sections.join(', ')} were measured` : 'Measured'} ${setUp}.`;
  });
  return paragraphs(...sentences);
}

export function ceilingTable(sheet: Sheet): string {
  const rows = [
    ['memory: the sum of two large f32 tensors', `${whole(sheet.memoryCeiling)} GB/s`],
    ['multiply-add: chains of f32 `fma` in registers', `${figure(sheet.multiplyAddCeiling)} TFLOP/s`],
  ];
  return sheet.lines('ceiling/').length > 0 ? table(['ceiling', 'measured'], rows) : '';
}

/** The sides that failed, and those that could not run. */
export function gapTable({ results: { rows } }: Sheet): string {
  const gaps = new Map<string, string[]>();
  for (const { name, sides } of rows) {
    for (const [side, { failed, absent }] of Object.entries(sides)) {
      // A traceback ends with its reason.
      const reason = failed ? `failed: ${failed.trim().split('\n').at(-1)}` : absent;
      if (!reason) continue;
      const key = `${escaped(side)} | ${escaped(reason.slice(0, 200))}`;
      gaps.set(key, [...(gaps.get(key) ?? []), escaped(name)]);
    }
  }
  const lines = [...gaps].map(([key, names]) => [
    `${names[0]}${names.length > 1 ? ` and ${names.length - 1} more` : ''}`,
    key,
  ]);
  return table(['rows without a figure', 'side', 'why'], lines);
}

/** The largest relative error of attention, for each dtype and library. */
export function errorTable({ results: { rows } }: Sheet): string {
  const sides = {
    cuda: 'wgops on CUDA',
    wgops: 'wgops on WebGPU',
    flex: 'FlexAttention',
    cudnn: 'cuDNN',
    dense: 'dense mask',
    jax: 'jax-js',
  };
  const ofAttention = rows.filter(({ name, facts }) => 'visible' in facts && name !== 'shapes/large-scores');
  const lines = [...new Set(ofAttention.map(({ facts }) => facts.dtype))].map((dtype) => [
    escaped(dtype),
    ...Object.keys(sides).map((side) => {
      const errors = ofAttention
        .filter(({ facts }) => facts.dtype === dtype)
        .flatMap((row) => row.sides[side]?.error ?? []);
      return errors.length > 0 ? Math.max(...errors).toExponential(0) : '–';
    }),
  ]);
  return table(['largest error', ...Object.values(sides)], lines);
}

export function headline(sheet: Sheet): string {
  const run = sheet.results.runs.findLast(({ gpu, versions }) => gpu && versions.PyTorch);
  if (!run) return '';
  const ours = (cell: (side: string) => string, unit: string): string[] =>
    ['cuda', 'wgops'].map((side) => (/\d/.test(cell(side)) ? `${cell(side)} ${unit}` : '–'));
  const attention = (mask: string): string[] => {
    const line = sheet.line(`attention/8K/d128/${mask}`);
    return [...ours((side) => rates(line, side), 'TFLOP/s'), `${rates(line, 'flex')} (FlexAttention)`];
  };
  const calls = (...names: string[]): string[] => {
    const list = (time: (line: Line) => number): string =>
      names.map((name) => figure(1000 * time(sheet.line(name)))).join(' / ');
    return [...ours((side) => list((line) => line.figure('call', side)), 'µs'), list((line) => line.best('call'))];
  };
  const times = (name: string, unit: string, peer: string, label: string): string[] => {
    const time = (side: string): string => figure(sheet.line(name).figure(unit, side));
    return [...ours(time, 'ms'), `${time(peer)} (${label})`];
  };
  const rows = [
    ['attention, f16, 8K tokens, full mask: forward / backward', ...attention('full')],
    ['the same on causal documents', ...attention('causalDocument')],
    ["a fine-tuning step at Qwen2.5-0.5B's shape, on 32K tokens", ...times('finetune', 'step', 'compiled', 'compiled')],
    ['generating a token at that shape', ...times('generate', 'token', 'transformers', 'transformers')],
    [
      'the gradient of 65,536 embedding rows: uniform / Zipf ids',
      ...calls('indexing/wide/gradient/uniform', 'indexing/wide/gradient/Zipf'),
    ],
  ];
  return paragraphs(
    `On one ${gpuOf(run)}, beside PyTorch ${escaped(run.versions.PyTorch.split('+')[0])} in the same run:`,
    table(['work', 'wgops on CUDA', 'wgops on WebGPU', 'PyTorch'], rows),
  );
}
