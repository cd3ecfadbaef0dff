// The calls that elementwise.ts times, each with its check against float64.
import { type Context, type FloatDType, type Scope, type Shape, type Tensor, vjp } from '@wgops/core';
import { type AdamWMoments, adamW, gelu, lerp, rotary, silu, swiglu } from '@wgops/elementwise';
import { relativeError } from '@wgops/testing';
import { rotated } from '../../packages/elementwise/conformance/rotary.js';
import { UNARY } from '../../packages/elementwise/conformance/unary.js';
import { randomTensor, readVectors } from '../data.js';
import type { Bench } from '../harness/devices.js';
import type { Call } from './operator.js';

type Floats = Tensor<FloatDType>;

interface Formula {
  run(...operands: never[]): unknown;
  exact(...operands: number[]): number;
}

export const FORMULAS = {
  lerp: { run: lerp, exact: (a, b, w) => a + w * (b - a) },
  silu: { run: silu, exact: UNARY.silu.exact },
  gelu: { run: gelu, exact: UNARY.gelu.exact },
  swiglu: { run: swiglu, exact: (gate, up) => UNARY.silu.exact(gate) * up },
} satisfies Record<string, Formula>;

/** The row and the column that are checked. The column is even, so that it starts a word of halves. */
const [ROW, COLUMN] = [37, 90];
const HEAD_SIZE = 128;

function traffic(tensors: readonly Tensor[]): { bytes: number } {
  return { bytes: tensors.reduce((sum, { byteLength }) => sum + byteLength, 0) };
}

/** By a central difference in float64. */
function slope({ exact }: Formula, operands: readonly number[], at: number): number {
  const moved = (by: number): number => exact(...operands.with(at, operands[at] + by));
  return (moved(1e-6) - moved(-1e-6)) / 2e-6;
}

/** Makes calls on matrices of one shape, and on rows and columns that broadcast to it. */
export class Workshop {
  private readonly context: Context;
  private readonly scope: Scope;

  constructor(
    { context, scope }: Bench,
    private readonly shape: readonly [rows: number, columns: number],
  ) {
    this.context = context;
    this.scope = scope;
  }

  /** The forward call and the backward one. An operand is a shape or a number. */
  async bothWays(
    name: keyof typeof FORMULAS,
    dtype: FloatDType,
    operands: readonly (Shape | number)[],
  ): Promise<Record<'forward' | 'backward', Call>> {
    const formula: Formula = FORMULAS[name];
    const shapes = operands.filter((operand) => typeof operand !== 'number');
    const numbers = operands.filter((operand) => typeof operand === 'number');
    const inputs = await Promise.all(shapes.map((shape, seed) => this.random(shape, dtype, seed)));
    const cotangent = await this.random(this.shape, dtype, 3);
    const forward = (...tensors: Floats[]): Floats => formula.run(...([...tensors, ...numbers] as never[])) as Floats;
    const { output, pullback } = this.scope.run(() => vjp(forward, inputs));

    const operandsAlong = async (axis: 'row' | 'column'): Promise<number[][]> => {
      const lines = await Promise.all(inputs.map((input) => this.line(input, axis)));
      return lines[0].map((_, at) => [...lines.map((line) => line[at]), ...numbers]);
    };
    const forwardError = async (): Promise<number> => {
      const exact = (await operandsAlong('row')).map((each) => formula.exact(...each));
      return relativeError(await this.line(output, 'row'), exact);
    };
    const gradientError = async (gradient: Floats, at: number): Promise<number> => {
      const axis = gradient.shape.length === 1 ? 'column' : 'row';
      const [points, g, actual] = await Promise.all([
        operandsAlong(axis),
        this.line(cotangent, axis),
        this.line(gradient, axis),
      ]);
      const terms = points.map((point, index) => g[index] * slope(formula, point, at));
      if (gradient.size === output.size) return relativeError(actual, terms);
      return relativeError([actual[0]], [terms.reduce((sum, term) => sum + term)], Math.hypot(...terms));
    };
    const backwardError = async (): Promise<number> => {
      const gradients = this.scope.run(() => pullback(cotangent));
      const errors = await Promise.all(gradients.map(gradientError));
      for (const gradient of gradients) gradient.dispose();
      return Math.max(...errors);
    };

    // With a number as its weight, lerp's backward pass reads only the cotangent.
    const reread = numbers.length > 0 ? [] : inputs;
    return {
      forward: { run: () => forward(...inputs), error: forwardError, figures: traffic([...inputs, output]) },
      backward: {
        run: () => pullback(cotangent),
        error: backwardError,
        figures: traffic([cotangent, ...reread, ...inputs]),
      },
    };
  }

  async rotary(dtype: FloatDType): Promise<Call> {
    const [rows, columns] = this.shape;
    const x = await this.random([rows, columns / HEAD_SIZE, HEAD_SIZE], dtype, 0);
    const positions = this.scope.add(
      this.context.tensor(
        Int32Array.from({ length: rows }, (_, at) => 4001 * at),
        [rows],
        'i32',
      ),
    );
    const error = async (): Promise<number> => {
      const result = rotary(x, positions);
      const [given, actual] = await Promise.all([x, result].map((tensor) => readVectors(tensor, [ROW], columns)));
      result.dispose();
      return relativeError(
        actual,
        rotated(given, () => 4001 * ROW, HEAD_SIZE, false, 1e4),
      );
    };
    return { run: () => rotary(x, positions), error, figures: traffic([x, x]) };
  }

  /** Its check is of a first step, which has moments of its own. */
  async adamW(): Promise<Call> {
    const [weight, gradient] = (await Promise.all(
      [4, 1].map((seed) => this.random(this.shape, 'f32', seed)),
    )) as Tensor<'f32'>[];
    const zeros = (): AdamWMoments => ({ m: this.context.zeros(this.shape), v: this.context.zeros(this.shape) });
    const moments = this.scope.run(zeros);
    let step = 0;
    const run = (): void => adamW(weight, gradient, moments, { step: ++step });
    const error = async (): Promise<number> => {
      const [before, g] = await Promise.all([weight, gradient].map((tensor) => this.line(tensor, 'row')));
      this.context.scope(() => adamW(weight, gradient, zeros(), { step: 1 }));
      const exact = before.map((old, at) => old * (1 - 1e-5) - (1e-3 * g[at]) / (Math.abs(g[at]) + 1e-8));
      return relativeError(await this.line(weight, 'row'), exact);
    };
    return { run, error, figures: { bytes: 7 * weight.byteLength } };
  }

  private async random(shape: Shape, dtype: FloatDType, seed: number): Promise<Floats> {
    return this.scope.add(await randomTensor(this.context, shape, dtype, seed));
  }

  /** The checked row or column of a tensor, as if it were broadcast. */
  private async line(tensor: Floats, axis: 'row' | 'column'): Promise<number[]> {
    const [rows, columns] = this.shape;
    if (tensor.size === rows * columns) {
      if (axis === 'row') return [...(await readVectors(tensor, [ROW], columns))];
      const pairs = Array.from({ length: rows }, (_, row) => (row * columns + COLUMN) / 2);
      return [...(await readVectors(tensor, pairs, 2))].filter((_, at) => at % 2 === 0);
    }
    const values = [...(await tensor.read())];
    if (tensor.shape.length === 1) return axis === 'row' ? values : new Array(rows).fill(values[COLUMN]);
    return axis === 'column' ? values : new Array(columns).fill(values[ROW]);
  }
}
