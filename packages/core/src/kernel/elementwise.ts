import { loadElements, storeElements } from '../cpu/access.js';
import type { DType } from '../dtype.js';
import type { Kernel } from '../operator-types.js';
import type { Tensor } from '../tensor.js';
import { defineMap } from './map.js';
import { broadcastAxes, offsetAt, offsetFunction, offsetUniforms, offsetValues } from './strides.js';
import { wgsl } from './wgsl.js';

/** The signature of an elementwise operator whose inputs are named `I`. They broadcast to the shape of `out`. */
export type Elementwise<I extends string> = {
  /** The operands. */
  inputs: Record<I, Tensor>;
  /** The result. */
  outputs: { out: Tensor };
  /** It has none. */
  attributes: undefined;
};

/** An elementwise operator's arithmetic, once in WGSL and once in JavaScript. */
export interface Formula<I extends string> {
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

/** The WebGPU and CPU kernels of a formula, with broadcasting and every dtype's loads and stores supplied. */
export function elementwiseKernels<I extends string>(formula: Formula<I>): Kernel<Elementwise<I>>[] {
  return [webgpuKernel(formula), cpuKernel(formula)];
}

function dtypesOf<I extends string>({ inputs, outputs }: Elementwise<I>): Record<I | 'out', DType> {
  const entries = Object.entries<Tensor>({ ...inputs, ...outputs }).map(([name, { dtype }]) => [name, dtype]);
  return Object.fromEntries(entries);
}

function webgpuKernel<I extends string>(formula: Formula<I>): Kernel<Elementwise<I>> {
  const names = formula.inputs;
  const launch = defineMap(
    formula.name,
    ({ dtypes, ranks }: { dtypes: Record<I | 'out', DType>; ranks: number[] }) => ({
      inputs: Object.fromEntries(names.map((name) => [name, dtypes[name]])),
      output: dtypes.out,
      uniforms: Object.assign({}, ...names.map((name, at) => offsetUniforms(`${name}Offset`, ranks[at]))),
      declarations: names.map((name, at) => offsetFunction(`${name}Offset`, ranks[at])),
      element: wgsl`
      ${names.map((name) => `let ${name} = load_${name}(${name}Offset(index));`)}
      return ${formula.wgsl(dtypes)};`,
    }),
  );
  return {
    backend: 'webgpu',
    dtypes: formula.dtypes,
    variant: 'portable',
    run(call): void {
      const { context, inputs, outputs } = call;
      const walks = names.map((name) => broadcastAxes(inputs[name].shape, outputs.out.shape));
      const uniforms = Object.assign({}, ...names.map((name, at) => offsetValues(`${name}Offset`, walks[at])));
      launch(
        context,
        { dtypes: dtypesOf(call), ranks: walks.map((walk) => walk.length) },
        { inputs, output: outputs.out, uniforms },
      );
    },
  };
}

function cpuKernel<I extends string>(formula: Formula<I>): Kernel<Elementwise<I>> {
  return {
    backend: 'cpu',
    dtypes: formula.dtypes,
    variant: 'reference',
    run(call): void {
      const { out } = call.outputs;
      const compute = formula.cpu(dtypesOf(call));
      const operands = formula.inputs.map((name) => call.inputs[name]);
      const values = operands.map(loadElements);
      const walks = operands.map((operand) => broadcastAxes(operand.shape, out.shape));
      const result = new Float64Array(out.size);
      const current = operands.map(() => 0);
      for (let index = 0; index < out.size; index++) {
        for (let at = 0; at < current.length; at++) current[at] = values[at][offsetAt(walks[at], index)];
        result[index] = compute(...current);
      }
      storeElements(out, result);
    },
  };
}
