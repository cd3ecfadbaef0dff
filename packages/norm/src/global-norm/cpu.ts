import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import type { GlobalNormBackwardSignature, GlobalNormSignature } from './signatures.js';

export function cpuGlobalNorm({ inputs, outputs }: KernelCall<GlobalNormSignature>): void {
  let squares = 0;
  for (const x of Object.values(inputs)) for (const value of loadElements(x)) squares += value * value;
  storeElements(outputs.norm, [Math.sqrt(squares)]);
}

export function cpuGlobalNormBackward({ inputs, outputs }: KernelCall<GlobalNormBackwardSignature>): void {
  const [[norm], [dNorm]] = [loadElements(inputs.norm), loadElements(inputs.dNorm)];
  for (const [name, dx] of Object.entries(outputs)) {
    storeElements(
      dx,
      Float64Array.from(loadElements(inputs[name]), (x) => (norm === 0 ? 0 : (x / norm) * dNorm)),
    );
  }
}
