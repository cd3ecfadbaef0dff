// As in PyTorch and NumPy, a half that was made from 0.1 equals 0.1: a number that is only compared is rounded first.
import type { DType } from '@wgops/core';
import { isHalf, nearestHalf } from '@wgops/core/internal';
import type { Node } from './expression.js';
import type { Program } from './program.js';

/** Whether a result is a comparison and no more, so that no number goes into any arithmetic. */
function comparesInputs({ kind, term }: Node): boolean {
  return kind === 'bool' && term.kind === 'call' && term.operands.every((operand) => operand.term.kind === 'input');
}

export function roundComparand(value: number, dtype: DType, { results }: Program): number {
  return isHalf(dtype) && results.every(comparesInputs) ? nearestHalf(dtype, value) : value;
}
