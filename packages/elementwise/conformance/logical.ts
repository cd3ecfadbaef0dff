import type { Results, Trial } from '@wgops/testing';
import { defineElementwise, less, logicalAnd, logicalNot, logicalOr, logicalXor, where } from '../src/index.js';
import type { OwnCase } from './cases.js';

const outside = defineElementwise({
  name: 'outside',
  inputs: ['x'],
  dtypes: ['i32'],
  formula: (x) => where(logicalNot(logicalAnd(less(-2, x), less(x, 2))), x, 0),
});

function truthTables(): Trial {
  const table = (...values: number[]): Trial['expected'][string] => ({ values, shape: [2, 2], dtype: 'bool' });
  return {
    expected: {
      and: table(0, 0, 0, 1),
      or: table(0, 1, 1, 1),
      xor: table(0, 1, 1, 0),
      not: { values: [1, 0], dtype: 'bool' },
      fused: { values: [-2, 0, 0, 3] },
    },
    run(context): Results {
      const [a, b] = [context.tensor([false, true], [2, 1], 'bool'), context.tensor([false, true], [2], 'bool')];
      const fused = outside(context.tensor([-2, -1, 1, 3], [4], 'i32'));
      return {
        and: logicalAnd(a, b),
        or: logicalOr(a, b),
        xor: logicalXor(a, b),
        not: logicalNot(b, { out: b }),
        fused,
      };
    },
  };
}

export const logicalCases: readonly OwnCase[] = [
  { group: 'logic', name: 'truth tables', dtype: 'f32', trial: truthTables },
];
