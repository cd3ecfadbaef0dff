import { sizeOf } from '@wgops/core/internal';
import { bitsOf, type KernelCall, loadElements } from '@wgops/core/kernel';
import { rowOf } from '../pattern/rows.js';
import type { Gather } from './mask-as.js';

export function gatherOnCpu({ inputs, outputs: { out }, attributes: { shape } }: KernelCall<Gather>): void {
  const indices = loadElements(inputs.indices);
  const starts = inputs.starts && loadElements(inputs.starts);
  const [source, target, width, entries] = [bitsOf(inputs.x), bitsOf(out), sizeOf(out.shape.slice(1)), out.shape[0]];
  for (let entry = 0; entry < entries; entry++) {
    const place = starts
      ? rowOf(starts, entry) * shape[shape.length - 1] + indices[entry]
      : shape.reduce((outer, length, axis) => outer * length + indices[axis * entries + entry], 0);
    for (let at = 0; at < width; at++) target[entry * width + at] = source[place * width + at];
  }
}
