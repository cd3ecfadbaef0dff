import type { DType } from '../dtype.js';
import { kernelPair } from '../kernel/pair.js';
import type { Kernel, KernelCall } from '../operator-types.js';
import type { Tensor } from '../tensor.js';
import { scalarType } from './access.js';
import { defineBroadcast } from './broadcast/broadcast.js';
import type { Broadcast } from './broadcast/types.js';
import { createMemo } from './memo.js';
import { wgsl } from './wgsl.js';

/** The signature of an elementwise operator whose inputs are named `I`. They broadcast to the shape of `out`. */
export type ElementwiseSignature<I extends string> = {
  /** The operands. */
  inputs: Record<I, Tensor>;
  /** The result. */
  outputs: { out: Tensor };
  /** It has none. */
  attributes: undefined;
};

/** An elementwise operator's arithmetic, once in WGSL and once in JavaScript. */
export interface ElementwiseFormula<I extends string> {
  /** The label of its shaders. */
  readonly name: string;
  /** The dtypes that it has kernels for. */
  readonly dtypes: readonly DType[];
  /** The operands' names, in the order that `cpu` takes them. */
  readonly inputs: readonly I[];
  /** An expression in the operands' names. Every float is an f32 there. */
  wgsl(dtypes: Readonly<Record<I | 'out', DType>>): string;
  /** The same on the CPU. */
  cpu(dtypes: Readonly<Record<I | 'out', DType>>): (...values: number[]) => number;
}

/** It takes dtypes, not tensors: the result is remembered, and its closures would keep them from being reclaimed. */
function specialize<I extends string>(formula: ElementwiseFormula<I>, inputs: readonly DType[], out: DType): Broadcast {
  const named = formula.inputs.map((name, at) => [name, inputs[at]]);
  const dtypes = { ...Object.fromEntries(named), out };
  const compute = formula.cpu(dtypes);
  const parameters = formula.inputs.map((name, at) => `${name}: ${scalarType(inputs[at])}`);
  return defineBroadcast({
    name: formula.name,
    inputs,
    outputs: [out],
    declarations: wgsl`
      fn formula(${parameters.join(', ')}) -> ${scalarType(out)} {
        return ${formula.wgsl(dtypes)};
      }`,
    results: [`formula(${inputs.map((_, at) => `x${at}`).join(', ')})`],
    cpu(operands, results): void {
      results[0] = compute(...operands);
    },
  });
}

/** The GPU and CPU kernels of a formula, with broadcasting and every dtype's loads and stores supplied. */
export function elementwiseKernels<I extends string>(
  formula: ElementwiseFormula<I>,
): Kernel<ElementwiseSignature<I>>[] {
  const known = createMemo<Broadcast>();
  const run = ({ context, inputs: named, outputs: { out } }: KernelCall<ElementwiseSignature<I>>): void => {
    const inputs = formula.inputs.map((name) => named[name]);
    const dtypes = inputs.map(({ dtype }) => dtype);
    const broadcast = known([dtypes, out.dtype], () => specialize(formula, dtypes, out.dtype));
    broadcast(context, { shape: out.shape, inputs, outputs: [out] });
  };
  return kernelPair(formula.dtypes, run, run, { inPlace: true });
}
