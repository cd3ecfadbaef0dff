import { DTYPES, isFloat } from '../../dtype.js';
import { scalarType } from '../../kernel/access.js';
import type { ElementwiseFormula } from '../../kernel/elementwise.js';

const LIMITS = { i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1] };

/** Floats become integers by truncation, saturating, with NaN as 0. Integers wrap. All but zero is true. */
export const castFormula: ElementwiseFormula<'x'> = {
  name: 'cast',
  dtypes: DTYPES,
  inputs: ['x'],
  wgsl({ x: from, out: to }): string {
    // A wrapped buffer may hold any word but zero for true.
    if (from === 'bool') return `${scalarType(to)}(x != 0)`;
    if (isFloat(to)) return 'f32(x)';
    if (to === 'bool') return `u32(${isFloat(from) ? '(bitcast<u32>(x) << 1u)' : 'x'} != 0)`;
    if (!isFloat(from)) return `${to}(x)`;
    // WGSL's own conversion stops at the last integer that f32 can hold.
    const [min, max] = LIMITS[to];
    return `select(select(${to}(max(x, ${min}.0)), ${to}(${max}), x >= ${max + 1}.0), ${to}(0), isNan(x))`;
  },
  cpu({ x: from, out: to }): (x: number) => number {
    if (from === 'bool' || to === 'bool') return (x) => Number(x !== 0);
    if (isFloat(to)) return Math.fround;
    if (!isFloat(from)) return (x) => x;
    const [min, max] = LIMITS[to];
    return (x) => Math.min(Math.max(Math.trunc(x), min), max) || 0;
  },
};
