// What the three matrix kernels share around their mainloops.
//
// Each has two loops: the inner one goes through a run of blocks, so that the plan costs an iteration next to nothing,
// and the outer one through the runs. Their shape is what NVIDIA's compiler needs: they leave only at an iteration's
// end, no MMA stands under a condition, and there is no third loop. Otherwise it keeps two copies of the accumulators,
// and spills.
import { type Code, reads, wgsl, writes } from '@wgops/core/kernel';
import { holdsQueries } from '../common/passes.js';
import { type AttentionSource, attentionSource } from '../common/shader.js';
import { accuracyDeclarations, boundErrors, usesMagnitudes } from './accuracy.js';
import { laneFunctions, laneLayout } from './lanes.js';
import { type Loader, statDeclarations } from './loads.js';
import { HIDDEN_BITS, setUpMask } from './mask.js';
import { type MatrixConfig, matrixTile, smemLayout } from './smem.js';
import { declareFragments, loadResident } from './transfer.js';

/**
 * Declares `block` and `iteration`, loads the resident rows into fragments, and brings the first block of `early` into
 * shared memory. The mainloop loads `early` a block ahead, and `late` in the block's own iteration.
 */
export function prologue(config: MatrixConfig, early: Loader, late?: Loader): string {
  const zeroPreviousBlock = wgsl`
    // The first iteration multiplies a previous block too, which must be zeros.
    for (var index = thread; index < ${smemLayout(config).scores.start}u; index += ${matrixTile(config).threads}u) { smem[index] = vec4u(); }
    workgroupBarrier();`;
  return wgsl`
    // The prologue.
    var block = first;
    var iteration = 0u;
    ${[early.registers, late?.registers, setUpMask(config), declareFragments(config)]}
    ${loadResident(config, [early.seekHead, late?.seekHead, early.load('block.start'), boundErrors(config)])}
    ${config.pass === 'dq' && 'if (isLeader) { rowFactors[rowIndex] = scales.dq; }'}
    ${config.schedule === 'pipelined' && zeroPreviousBlock}
    ${early.store('current', 'block.start')}
    workgroupBarrier();`;
}

function declareSharedMemory(config: MatrixConfig): string {
  return wgsl`
    var<workgroup> smem: array<vec4u, ${smemLayout(config).length}>;
    ${config.pass === 'forward' && 'var<workgroup> rescaleAfter: atomic<u32>;'}
    ${holdsQueries(config) && `var<workgroup> rowFactors: array<f32, ${matrixTile(config).blockM}>;`}
    ${statDeclarations(config)}`;
}

function declareConversions({ dtype }: MatrixConfig): string {
  const scaled = (half: string): string =>
    dtype === 'f16'
      ? `bitcast<vec2u>(bitcast<vec4h>(chunk.${half}) * f16(factor))`
      : `toF16(unpackQuad(chunk.${half}) * factor)`;
  return wgsl`
    fn toF16(values: vec4f) -> vec2u {
      return bitcast<vec2u>(vec4h(values));
    }
    // A conversion to f16 rounds to nearest even on every device with tensor cores, unlike pack2x16float.
    fn packResult(values: vec4f) -> vec2u {
      return ${dtype === 'f16' ? 'toF16' : 'packQuad'}(values);
    }
    // Eight stored values, scaled, as f16. For f16 inputs the factor is only ever a sign, so the product is exact.
    fn toOperands(chunk: vec4u, factor: f32) -> vec4u {
      return vec4u(${scaled('xy')}, ${scaled('zw')});
    }`;
}

export function matrixSource(config: MatrixConfig, kernel: Code): AttentionSource {
  const declarations = [declareSharedMemory, declareConversions, laneFunctions, accuracyDeclarations];
  const parts = {
    tile: matrixTile(config),
    usesMatrices: true,
    operandType: 'vec4u',
    chunkSize: 8 as const,
    bindings: { magnitudes: usesMagnitudes(config) && reads('f32'), redo: writes('atomic<u32>') },
    declarations: [declarations.map((declare) => declare(config)), HIDDEN_BITS],
    threadLayout: laneLayout(config),
  };
  return attentionSource(config, parts, kernel);
}
