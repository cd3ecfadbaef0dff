// Fine-tuning and generation at a real model's shape.
import { figure, paragraphs, table, whole } from './format.js';
import type { Sheet } from './sheet.js';

const OURS = { cuda: 'wgops on CUDA', wgops: 'wgops on WebGPU' };
const TWINS = { pytorch: 'PyTorch, eager', compiled: 'PyTorch, under `torch.compile`' };

export function finetuneTables(sheet: Sheet): string {
  const steps = sheet
    .lines('finetune')
    .flatMap((line) =>
      Object.entries({ ...OURS, ...TWINS }).map(([side, label]) => [
        label,
        line.cell(side, figure, line.figure('step', side)),
        whole((1000 * line.fact('tokens')) / line.figure('step', side)),
        figure(line.figure('peakBytes', side) / 2 ** 30),
      ]),
    );
  const tokens = sheet
    .lines('generate')
    .flatMap((line) =>
      Object.entries({ ...OURS, transformers: "transformers' `generate`" }).map(([side, label]) => [
        label,
        line.cell(side, figure, line.figure('token', side)),
        whole(1000 / line.figure('token', side)),
      ]),
    );
  return paragraphs(
    table(['full fine-tuning', 'a step, ms', 'tokens a second', 'peak memory, GiB'], steps),
    table(['decoding at batch 1', 'a token, ms', 'tokens a second'], tokens),
  );
}
