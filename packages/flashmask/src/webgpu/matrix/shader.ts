import { reads, type ShaderSource, wgsl } from '@wgops/core/kernel';
import { RANGE_SLOTS } from '../ranges.js';
import { type Operand, ROLES, streamedOf, widthOf } from '../sweep/roles.js';
import { sweepSource } from '../sweep/shader.js';
import { type Stream, streamOf } from '../sweep/stream.js';
import type { SweepUniform } from '../sweep/task.js';
import { clearSums, loadOwned, storeSums } from './fragments.js';
import {
  laneRows,
  type MatrixConfig,
  matrixTile,
  noteCount,
  rowArray,
  streamBuffers,
  streamStride,
} from './geometry.js';
import { addToSums, bringNotes, bufferStart, publishWeights, takeProducts, weigh } from './step.js';

type Streams = ReadonlyMap<Operand, Stream>;

/** Four barriers a step. The next step's loads are in flight throughout. */
function walkInTurn(config: MatrixConfig, streams: Streams): string {
  const all = [...streams.values()];
  return wgsl`
    var at = firstStep(line);
    ${all.map((stream) => [stream.fetch('at.token'), stream.stage()])}
    workgroupBarrier();
    while (!isDone(at)) {
      let next = nextStep(line, at);
      ${all.map((stream) => stream.fetch('next.token'))}
      ${bringNotes(config, takeProducts(config, ''))}
      workgroupBarrier();
      ${weigh(config)}
      ${publishWeights(config)}
      ${addToSums(config, '')}
      workgroupBarrier();
      ${all.map((stream) => stream.stage())}
      workgroupBarrier();
      at = next;
    }`;
}

/**
 * Two barriers a step. The matrix units take this step's products and the last one's sums; then the lanes weigh,
 * and refill the streams. A stream that feeds a product runs a step ahead of one that feeds only a sum.
 */
function walkOverlapped(config: MatrixConfig, streams: Streams): string {
  const early = ROLES[config.pass].products.map(({ streamed }) => streamed);
  const all = [...streams];
  return wgsl`
    var at = firstStep(line);
    var turn = 0u;
    ${all.map(([tensor, stream]) => early.includes(tensor) && [stream.fetch('at.token'), stream.stage()])}
    workgroupBarrier();
    while (!isDone(at)) {
      let next = nextStep(line, at);
      ${all.map(([tensor, stream]) => stream.fetch(early.includes(tensor) ? 'next.token' : 'at.token'))}
      ${bringNotes(config, [takeProducts(config, '(turn & 1u)'), 'if (turn > 0u) {', addToSums(config, '(~turn & 1u)'), '}'])}
      workgroupBarrier();
      ${all.map(([tensor, stream]) => stream.stage(bufferStart(config, tensor, '(~turn & 1u)')))}
      ${weigh(config)}
      ${publishWeights(config)}
      at = next;
      turn++;
    }
    if (turn > 0u) {
      ${addToSums(config, '(~turn & 1u)')}
    }
    workgroupBarrier();`;
}

/**
 * Keeps operands within f16, whose largest power of two is 2^15. Weights are raised to just under that, so that the
 * smallest keep their precision: the forward's are at most 2^(6 + 8), and the backward's 2^14.
 */
function rangeDeclarations({ pass, dtype }: MatrixConfig): string {
  const range = (slot: keyof typeof RANGE_SLOTS): string => `rangeOf(task, ${RANGE_SLOTS[slot]}u)`;
  const unit = (tensor: Operand): string =>
    dtype === 'bf16' && (tensor !== 'dOut' || pass !== 'forward') ? `powerAbove(${range(tensor)}) * 0x1p-15f` : '1.0';
  // By Hölder's inequality, no |dOut·v − delta| is larger.
  const bound = `params.keepScale * ${range('dOutSum')} * ${range('v')} + ${range('delta')}`;
  return wgsl`
    const WEIGHT_BIAS = ${pass === 'forward' ? '6.0' : '14.0'};
    const RESCALE_SLACK = 8.0;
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

const OPERAND_FUNCTIONS = `
  fn toOperand(values: vec4f) -> vec2u {
    return vec2u(pack2x16float(values.xy), pack2x16float(values.zw));
  }
  fn toOperands(item: vec4u, factor: f32) -> vec4u {
    return vec4u(toOperand(unpackQuad(item.xy) * factor), toOperand(unpackQuad(item.zw) * factor));
  }
  fn pairMax(value: f32) -> f32 {
    return max(value, subgroupShuffleXor(value, 1u));
  }`;

export function matrixSource(config: MatrixConfig): ShaderSource<string, SweepUniform> {
  const { pass, dtype, subgroups, bands, fragment, lanes } = config;
  const roles = ROLES[pass];
  const tile = matrixTile(config);
  const streams: Streams = new Map(
    streamedOf(roles).map((tensor) => {
      const convert = (item: string): string => (dtype === 'f16' ? item : `toOperands(${item}, units.${tensor})`);
      const [stride, buffers] = [streamStride(config, tensor), streamBuffers(config, tensor)];
      return [
        tensor,
        streamOf({ tensor, items: widthOf(config, tensor) / 8, stride, type: 'vec4u', buffers, convert }, tile),
      ];
    }),
  );
  return sweepSource(config, {
    tile,
    usesMatrices: true,
    streamedType: 'vec4u',
    bindings: { ranges: usesRanges(config) && reads('f32') },
    declarations: wgsl`
      ${rangeDeclarations(config)}
      ${OPERAND_FUNCTIONS}
      ${[...streams.values()].map((stream) => stream.declaration)}
      var<workgroup> products: array<vec4f, ${tile.rows * rowArray(config, 'products').stride}>;
      var<workgroup> weights: array<vec2u, ${tile.rows * rowArray(config, 'weights').stride}>;
      var<workgroup> notes: array<vec4u, ${noteCount(config)}>;
      ${pass === 'forward' && 'var<workgroup> rescaleAt: atomic<u32>;'}`,
    // The remainders change nothing. They let the compiler see that every index is in bounds.
    prelude: wgsl`
      let firstRow = subgroup % ${subgroups}u * ${bands * fragment}u;
      let laneRow = firstRow + lane % ${lanes}u / 2u;
      let parity = lane % 2u;`,
    threadRows: Array.from({ length: laneRows(config) }, (_, row) => `laneRow + ${(row * lanes) / 2}u`),
    begin: [
      roles.products.map(({ owned }) => loadOwned(config, owned)),
      roles.sums.map(({ result }) => clearSums(config, result)),
    ],
    walk: (config.overlaps ? walkOverlapped : walkInTurn)(config, streams),
    end: roles.sums.map(({ result }) => storeSums(config, result)),
  });
}
