import { reads, wgsl } from '@wgops/core/kernel';
import { RANGE_SLOTS } from '../ranges.js';
import type { Operand } from '../sweep/roles.js';
import { type SweepSource, sweepSource } from '../sweep/shader.js';
import { arenaOf, laneRows, type MatrixConfig, matrixTile, rowsPerPair } from './arena.js';
import { sharedNoteDeclarations } from './notes.js';
import { declareFragments, loadOwned, storeSums } from './transfer.js';
import { backwardWalk, forwardWalk } from './walk.js';

/**
 * Keeps operands within f16, whose largest power of two is 2^15. Weights are raised to just under that, so that the
 * smallest keep their precision: the forward's are at most 2^(3 + 12), and the backward's 2^14.
 */
function rangeDeclarations({ pass, dtype }: MatrixConfig): string {
  const range = (slot: keyof typeof RANGE_SLOTS): string => `rangeOf(task, ${RANGE_SLOTS[slot]}u)`;
  const unit = (tensor: Operand): string =>
    dtype === 'bf16' && (tensor !== 'dOut' || pass !== 'forward') ? `powerAbove(${range(tensor)}) * 0x1p-15f` : '1.0';
  // By Hölder's inequality, no |dOut·v − delta| is larger.
  const bound = `params.keepScale * ${range('dOutSum')} * ${range('v')} + ${range('delta')}`;
  return wgsl`
    const WEIGHT_BIAS = ${pass === 'forward' ? '3.0' : '14.0'};
    const RESCALE_SLACK = 12.0;
    ${
      usesRanges({ pass, dtype }) &&
      `fn rangeOf(task: Task, slot: u32) -> f32 {
        return ranges[(task.batch * params.keyHeads + task.keyHead) * 8u + slot];
      }
      fn powerAbove(value: f32) -> f32 {
        return bitcast<f32>(clamp((bitcast<u32>(value) >> 23u) + 1u, 27u, 253u) << 23u);
      }`
    }
    fn rangesOf(task: Task) -> Ranges {
      return Ranges(${(['q', 'k', 'v', 'dOut'] as const).map(unit).join(', ')}, ${pass === 'forward' ? '1.0' : `0.5 * powerAbove(${bound})`});
    }`;
}

function usesRanges({ pass, dtype }: Pick<MatrixConfig, 'pass' | 'dtype'>): boolean {
  return dtype === 'bf16' || pass !== 'forward';
}

function laneDeclarations(config: MatrixConfig): string {
  return wgsl`
    var<workgroup> arena: array<vec4u, ${arenaOf(config).length}>;
    ${config.pass === 'forward' && 'var<workgroup> movedAt: atomic<u32>;'}
    fn floatsAt(index: u32) -> vec4f {
      return bitcast<vec4f>(arena[index]);
    }
    fn toHalves(values: vec4f) -> vec2u {
      return bitcast<vec2u>(vec4h(values));
    }
    // A conversion to f16 rounds to nearest even on every device with matrix units, unlike pack2x16float.
    fn packResult(values: vec4f) -> vec2u {
      return ${config.dtype === 'f16' ? 'toHalves' : 'packQuad'}(values);
    }
    fn toOperands(item: vec4u, factor: f32) -> vec4u {
      return vec4u(toHalves(unpackQuad(item.xy) * factor), toHalves(unpackQuad(item.zw) * factor));
    }
    // The value of the lane that shares this one's rows.
    fn partner(value: f32) -> f32 {
      return subgroupShuffleXor(value, ${config.lanes / 2}u);
    }
    fn pairMax(value: f32) -> f32 {
      return max(value, partner(value));
    }`;
}

export function matrixSource(config: MatrixConfig): SweepSource {
  const { subgroups, team, bands, fragment, lanes } = config;
  const { begin, walk, end } = (config.pass === 'forward' ? forwardWalk : backwardWalk)(config);
  return sweepSource(config, {
    tile: matrixTile(config),
    usesMatrices: true,
    operandType: 'vec4u',
    bindings: { ranges: usesRanges(config) && reads('f32') },
    declarations: [rangeDeclarations(config), laneDeclarations(config), sharedNoteDeclarations(config)],
    // Some of the remainders change nothing. They let the compiler see that every index is in bounds.
    prelude: wgsl`
      let member = subgroup % ${team}u;
      let teamRow = subgroup % ${subgroups}u / ${team}u * ${bands * fragment}u;
      let laneRow = teamRow + member * ${(Math.floor(rowsPerPair(config)) * lanes) / 2}u + lane % ${lanes / 2}u;
      let half = lane / ${lanes / 2}u % 2u;
      let flip = laneRow / 4u % 2u;
      let firstToken = rowOf(task, 0u).token;`,
    threadRows: Array.from({ length: laneRows(config) }, (_, row) => `laneRow + ${(row * lanes) / 2}u`),
    begin: [declareFragments(config), loadOwned(config), begin],
    walk,
    end: [end, storeSums(config)],
  });
}
