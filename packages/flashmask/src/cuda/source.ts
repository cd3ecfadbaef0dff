// Puts a kernel's CUDA C++ together. NVRTC sees one text: the kernel's constants, and its file with the includes in place.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { elementBytes } from '@wgops/core/internal';
import { TILE_KINDS } from '@wgops/mask/kernel';
import { LEAST_BIAS } from '../attention/signatures.js';
import { LIST_HEADER, LIST_RANGES, MIXED, SUBTILE, TILE } from '../plan/layout.js';
import { GEMMS, isWide } from '../webgpu/common/passes.js';
import { EMPTY_LSE, STAT_WORDS, STATS } from '../webgpu/common/row-stats.js';
import { UNIFORMS } from '../webgpu/common/scheduler.js';
import { TANH_NEAR, TANH_TERMS } from '../webgpu/common/score-mods.js';
import { MAGNITUDES_PER_HEAD, magnitudeSlot } from '../webgpu/magnitudes.js';
import { REDO_BITS } from '../webgpu/redo.js';
import { infoStagesOf, isFinish, type KernelConfig, sharedBytesOf, tilingOf } from './tiling.js';

/** The pointers that start `Params`, with their types. One that a pass does not use is null. */
export const POINTERS = {
  q: 'const void',
  k: 'const void',
  v: 'const void',
  dOut: 'const void',
  plan: 'const u32',
  bias: 'const void',
  sink: 'const float',
  dLse: 'const float',
  stats: 'const float',
  magnitudes: 'const float',
  out: 'void',
  outLow: 'void',
  lse: 'float',
  dq: 'void',
  dk: 'void',
  dv: 'void',
  redo: 'u32',
  tileCounter: 'u32',
  dqSum: 'void',
  turns: 'u32',
  largest: 'u32',
} as const;

/** The words that follow them. `f32Results` has the redo bit of each result that is stored in f32. */
export const WORDS = {
  ...UNIFORMS,
  headSize: 'u32',
  valueSize: 'u32',
  f32Results: 'u32',
  queryLists: 'u32',
  querySlots: 'u32',
} as const;

function paramsHeader(): string {
  const pointers = Object.entries(POINTERS).map(([name, type]) => `${type} *${name};`);
  const words = Object.entries(WORDS).map(([name, type]) => `${type === 'f32' ? 'float' : type} ${name};`);
  return `struct Params {\n${[...pointers, ...words].join('\n')}\n};`;
}

function constantsOf(config: KernelConfig): Record<string, string | number | boolean> {
  const { pass, dtype, mods } = config;
  const { side, scores, outputs } = GEMMS[pass];
  const { blockM, blockN, stages, secondStages } = tilingOf(config);
  return {
    HALF_TYPE: `"${dtype}"`,
    IS_BF16: dtype === 'bf16',
    HEAD_SIZE: config.headSize,
    VALUE_SIZE: config.valueSize,
    BLOCK_M: blockM,
    BLOCK_N: blockN,
    WARPS_PER_ROW: isWide(config) ? 4 : 1,
    STAGES: stages,
    SECOND_STAGES: secondStages,
    INFO_STAGES: infoStagesOf(config),
    IS_FUSED: config.isFused,
    SHARED_BYTES: sharedBytesOf(config),
    IS_FORWARD: pass === 'forward',
    HOLDS_QUERIES: side === 'query',
    PACKS_HEADS: side === 'query' && config.family === 'mma',
    HAS_DP: scores.length > 1,
    WANTS_DK: outputs.some(({ result }) => result === 'dk'),
    WANTS_DV: outputs.some(({ result }) => result === 'dv'),
    WANTS_F32_DK: config.wantsF32,
    HAS_DROPOUT: config.hasDropout,
    HAS_OUT_LOW: config.hasOutLow,
    HAS_NEGATIVE_SCALE: config.hasNegativeScale,
    HAS_SOFTCAP: !!mods?.hasSoftcap,
    HAS_ALIBI: !!mods?.hasAlibi,
    HAS_POSITIONS: !!mods?.hasPositions,
    BIAS_BYTES: mods?.bias ? elementBytes(mods.bias) : 0,
    IS_PAGED: !!config.isPaged,
    ...{
      LEAST_BIAS: `${LEAST_BIAS}.0f`,
      TANH_NEAR: `${TANH_NEAR}f`,
      TANH_TERMS: TANH_TERMS.map((term) => `${term}f`).join(),
    },
    ...{ TILE, SUBTILE, LIST_HEADER, LIST_RANGES, MIXED },
    ...{ SKIPPED: TILE_KINDS.skipped, MASKED: TILE_KINDS.masked, UNMASKED: TILE_KINDS.unmasked },
    ...{ STAT_WORDS, STAT_LSE: STATS.lse, STAT_DELTA: STATS.delta, STAT_DOUT_NORM: STATS.dOutNorm },
    ...{ STAT_SINK_WEIGHT: STATS.sinkWeight, STAT_LSE_OVER_MAX: STATS.lseOverMax },
    EMPTY_LSE: `${EMPTY_LSE}f`,
    MAGNITUDES_PER_HEAD,
    MAGNITUDE_OF_DOUT: magnitudeSlot('dOut', 'norm'),
    MAGNITUDE_OF_DELTA: magnitudeSlot('dOut', 'delta'),
    ...{ REDO_OUT: REDO_BITS.out, REDO_DQ: REDO_BITS.dq, REDO_DK: REDO_BITS.dk, REDO_DV: REDO_BITS.dv },
  };
}

/** Goes by the package's name, so that a bundle finds the installed package's files too. */
function readSource(file: string): string {
  const manifest = createRequire(import.meta.url).resolve('@wgops/flashmask/package.json');
  return readFileSync(join(manifest, '../src/cuda', file), 'utf8');
}

/** A file with each of its includes in place, once. */
function expand(file: string, seen: Set<string>): string {
  if (seen.has(file)) return '';
  seen.add(file);
  if (file === 'params.cuh') return paramsHeader();
  const lines = readSource(file).split('\n');
  const expanded = lines.map((line, at) => {
    const included = /^#include "(.+)"/.exec(line)?.[1];
    return included ? `${expand(included, seen)}\n#line ${at + 2} "${file}"` : line;
  });
  return `#line 1 "${file}"\n${expanded.join('\n')}`;
}

export function sourceOf(config: KernelConfig): string {
  const defines = Object.entries(constantsOf(config)).map(
    ([name, value]) => `#define ${name} ${typeof value === 'boolean' ? Number(value) : value}`,
  );
  const ofKeys = config.isFused ? 'fused' : 'dkv';
  const kernel = GEMMS[config.pass].side === 'key' ? ofKeys : isFinish(config) ? 'dq-finish' : config.pass;
  return [...defines, expand(`${config.family}/${kernel}.cu`, new Set())].join('\n');
}
