import type { Tensor } from '@wgops/core';
import { type KernelCall, loadElements, raiseFault, storeElements } from '@wgops/core/kernel';
import { outsideTables, type RotarySignature } from './signature.js';
import { angleOf } from './turns.js';

type CosSinAt = (position: number, pair: number) => readonly [cosine: number, sine: number];

function fromFrequencies(frequencies: Tensor): CosSinAt {
  const table = loadElements(frequencies);
  return (position, pair) => {
    const angle = angleOf(table, pair, position);
    return [Math.cos(angle), Math.sin(angle)];
  };
}

function fromTables(cos: Tensor, sin: Tensor): CosSinAt {
  const [cosines, sines] = [cos, sin].map(loadElements);
  const [rows, pairs] = cos.shape;
  return (position, pair) => {
    if (position < 0 || position >= rows) {
      const { code, detail } = outsideTables(position, rows);
      raiseFault(cos.context, code, detail);
    }
    return [cosines[position * pairs + pair], sines[position * pairs + pair]];
  };
}

export function cpuRotary({ inputs, outputs: { out }, attributes }: KernelCall<RotarySignature>): void {
  const { interleaved, direction, width, scale } = attributes;
  const { frequencies, cos, sin } = inputs;
  const cosSinAt = frequencies ? fromFrequencies(frequencies) : fromTables(cos as Tensor, sin as Tensor);
  const [x, positions] = [inputs.x, inputs.positions].map(loadElements);
  const [heads, size] = out.shape.slice(-2);
  const pairs = width / 2;
  const result = Float32Array.from(x);
  for (let token = 0; token * heads * size < out.size; token++) {
    for (let pair = 0; pair < pairs; pair++) {
      const unit = cosSinAt(positions[token % positions.length], pair);
      const [cosine, sine] = [unit[0] * scale, unit[1] * scale * direction];
      for (let head = 0; head < heads; head++) {
        const first = (token * heads + head) * size + (interleaved ? 2 * pair : pair);
        const second = first + (interleaved ? 1 : pairs);
        result[first] = x[first] * cosine - x[second] * sine;
        result[second] = x[first] * sine + x[second] * cosine;
      }
    }
  }
  storeElements(out, result);
}
