// Elementwise operators, which are bound by memory when they are large and by the host when they are small.
import type { FloatDType, Shape } from '@wgops/core';
import { SUM_TOLERANCE } from '@wgops/testing';
import type { Case } from '../harness/case.js';
import { K } from '../harness/numbers.js';
import { type FORMULAS, Workshop } from './elementwise-jobs.js';
import { type Call, ourCall, theirCall } from './operator.js';

type Matrix = readonly [rows: number, columns: number];

interface Line {
  readonly name: string;
  readonly call: string;
  readonly pass: 'forward' | 'backward';
  readonly dtype: FloatDType;
  readonly shape: Matrix;
  open(workshop: Workshop): Promise<Call>;
  readonly theirs?: object;
}

const DTYPES: readonly FloatDType[] = ['f32', 'f16', 'bf16'];
const SMALL: Matrix = [40, 96];

/** The forward line, and the backward one. An operand is a shape or a number. */
function bothWays(
  name: string,
  call: `${keyof typeof FORMULAS}${string}`,
  dtype: FloatDType,
  operands: readonly [Matrix, ...(Shape | number)[]],
): Line[] {
  const formula = call.split(' ')[0] as keyof typeof FORMULAS;
  return (['forward', 'backward'] as const).map((pass) => ({
    ...{ name, call, pass, dtype, shape: operands[0] },
    open: async (workshop) => (await workshop.bothWays(formula, dtype, operands))[pass],
    theirs: { name: formula, dtype, operands, backward: pass === 'backward' },
  }));
}

export function elementwiseCases(quick: boolean): Case[] {
  const shape: Matrix = quick ? [64, K] : [16 * K, 4 * K];
  const [row, column] = [[shape[1]], [shape[0], 1]];
  const forward = { pass: 'forward', shape } as const;
  const lines: Line[] = [
    ...DTYPES.flatMap((dtype) => bothWays('lerp/number', 'lerp by a number', dtype, [shape, shape, 0.3])),
    ...DTYPES.flatMap((dtype) => bothWays('lerp/tensor', 'lerp by a tensor', dtype, [shape, shape, shape])),
    ...DTYPES.flatMap((dtype) => bothWays('lerp/broadcast', 'lerp to a row by a column', dtype, [shape, row, column])),
    bothWays('silu', 'silu', 'f16', [shape])[0],
    ...bothWays('gelu', 'gelu', 'bf16', [shape]),
    ...bothWays('swiglu', 'swiglu', 'bf16', [shape, shape]),
    // PyTorch has no such operator.
    { ...forward, name: 'rotary', call: 'rotary', dtype: 'bf16', open: (workshop) => workshop.rotary('bf16') },
    {
      ...{ ...forward, name: 'adamW', call: 'adamW', dtype: 'f32' },
      open: (workshop) => workshop.adamW(),
      theirs: { name: 'adamW', dtype: 'f32', operands: [shape] },
    },
    bothWays('small', 'lerp by a number', 'f32', [SMALL, SMALL, 0.3])[0],
  ];
  return lines.map(({ name, call, pass, dtype, shape, open, theirs }) => ({
    name: `elementwise/${name}/${dtype}/${pass}`,
    facts: () => ({ call, pass, dtype, shape: shape.join(' × ') }),
    sides: {
      wgops: ourCall((bench) => open(new Workshop(bench, shape)), SUM_TOLERANCE[dtype]),
      ...(theirs && { pytorch: theirCall('elementwise', dtype, theirs) }),
    },
  }));
}
