import type { Tensor } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { isRecordFormat } from '../canonical.js';

/** Throws unless `value` is an i32 tensor `[B, Hm, Sk, n]` in one of the four record formats. */
export function checkRecordTensor(operator: string, value: unknown, causal: boolean): asserts value is Tensor<'i32'> {
  checkTensor(operator, 'mask', value, { dtypes: ['i32'], shape: ['B', 'Hm', 'Sk', 'n'] });
  if (isRecordFormat(causal, value.shape[3])) return;
  const expected = causal ? '1 or 2 when causal' : '2 or 4 when not causal';
  throw argumentError('INVALID_MASK', operator, 'the last axis of mask', expected, value.shape[3]);
}

/** The fault that a negative value in a tensor of records is. */
export function negativeRecord(index: number, value: number): { code: 'INVALID_MASK'; detail: string } {
  return { code: 'INVALID_MASK', detail: `mask values must not be negative, got ${value} at flat index ${index}` };
}
