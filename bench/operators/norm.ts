// Norms, softmax and cross-entropy, which are all bound by memory.
import type { FloatDType, Shape } from '@wgops/core';
import { ARITHMETIC, ROUNDING, type RowOperator } from '../../packages/norm/conformance/reference.js';
import type { Case } from '../harness/case.js';
import type { Bench } from '../harness/devices.js';
import { K, M } from '../harness/numbers.js';
import { crossEntropyCall, GROUPS, rowCall, spectralCall } from './norm-jobs.js';
import { type Call, ourCall, theirCall } from './operator.js';

type Name = RowOperator | 'crossEntropy' | 'spectralNorm';
type Pass = 'forward' | 'backward' | 'both';
type Line = readonly [name: Name, kind: string, pass: Pass, dtype: FloatDType, shape: Shape];

function open(bench: Bench, [name, kind, pass, dtype, shape]: Line): Promise<Call> {
  if (name === 'crossEntropy') return crossEntropyCall(bench, dtype, shape);
  if (name === 'spectralNorm') return spectralCall(bench, shape, pass === 'both');
  return rowCall(bench, name, dtype, shape, { backward: pass === 'backward', residual: kind === 'residual' });
}

export function normCases(quick: boolean): Case[] {
  const scaled = (length: number): number => (quick ? Math.max(2, length / K) : length);
  const tokens = [scaled(16 * K), 4 * K];
  // biome-ignore format: a table
  const lines: Line[] = [
    ['rmsNorm',      'tokens',     'forward',  'f16',  tokens],
    ['rmsNorm',      'tokens',     'backward', 'f16',  tokens],
    ['rmsNorm',      'residual',   'forward',  'f16',  tokens],
    ['rmsNorm',      'long-rows',  'forward',  'f16',  quick ? [2, 32 * K] : [64, M]],
    ['layerNorm',    'tokens',     'forward',  'f16',  tokens],
    ['layerNorm',    'tokens',     'backward', 'f16',  tokens],
    ['layerNorm',    'short-rows', 'forward',  'f16',  [scaled(4 * M), 16]],
    ['groupNorm',    'images',     'forward',  'f16',  [scaled(512), 128, 32, 32]],
    ['softmax',      'tokens',     'forward',  'bf16', tokens],
    ['crossEntropy', 'tokens',     'both',     'bf16', [scaled(4 * K), 32000]],
    ['spectralNorm', 'square',     'forward',  'f32',  [scaled(4 * K), 4 * K]],
    ['spectralNorm', 'square',     'both',     'f32',  [scaled(4 * K), 4 * K]],
    ['spectralNorm', 'tall',       'forward',  'f32',  [scaled(256 * K), 64]],
    ['spectralNorm', 'wide',       'forward',  'f32',  [64, scaled(256 * K)]],
  ];
  return lines.map((line) => {
    const [name, kind, pass, dtype, shape] = line;
    const residual = kind === 'residual';
    return {
      name: `norm/${name}/${kind}/${pass}`,
      facts: () => ({ call: `${name}${residual ? ' with a residual' : ''}`, pass, dtype, shape: shape.join(' × ') }),
      sides: {
        // Some answers are made from a rounded result, and sampled sums may partly cancel.
        wgops: ourCall((bench) => open(bench, line), 3 * ROUNDING[dtype] + 2 * ARITHMETIC),
        pytorch: theirCall('norm', dtype, { name, dtype, shape, direction: pass, groups: GROUPS, residual }),
      },
    };
  });
}
