import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import type { RotarySignature } from './signature.js';
import { angleOf } from './turns.js';

export function cpuRotary(call: KernelCall<RotarySignature>): void {
  const { inputs } = call;
  const { out } = call.outputs;
  const { interleaved, direction } = call.attributes;
  const [x, positions, table] = [inputs.x, inputs.positions, inputs.frequencies].map(loadElements);
  const [heads, size] = out.shape.slice(-2);
  const pairs = size / 2;
  const result = new Float32Array(out.size);
  for (let token = 0; token * heads * size < out.size; token++) {
    for (let pair = 0; pair < pairs; pair++) {
      const angle = direction * angleOf(table, pair, positions[token % positions.length]);
      const [cosine, sine] = [Math.cos(angle), Math.sin(angle)];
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
