// The forward for a few rows, whose time is that of reading K and V. So they go from global memory straight to the
// registers of the threads that multiply them, in f32, and a register is loaded again as soon as it has been used.
//
// The workgroup splits each block among *key groups* of threads. A key group takes four keys, and keeps its own online
// softmax until the epilogue. It has a *thread row* for each register tile's height of queries, whose threads hold a slice
// of the columns each. They leave partial dot products in shared memory, in a *slot* for each query of each key group,
// and one thread takes each slot's softmax step.
import { unroll, vec4Type } from '@wgops/core/internal';
import { wgsl } from '@wgops/core/kernel';
import { applyMask } from '../common/mask.js';
import { widthOf } from '../common/passes.js';
import { type AttentionSource, attentionSource } from '../common/shader.js';
import { loadScores, onlineSoftmax, storeP, type ThreadScores } from '../common/softmax.js';
import {
  accumulate,
  exactDeclarations,
  mayHide,
  partialScores,
  type RegisterTile,
  rescaleAccumulators,
  type StreamedVec4,
  treeSum,
  zeroAccumulators,
} from '../portable/fma.js';
import { chunkVec4s, countsOf, type DecodeConfig, decodeTile } from './tiling.js';

type Streamed = 'k' | 'v';
const STREAMED = ['k', 'v'] as const;

export function decodeSource(config: DecodeConfig): AttentionSource {
  const { threadsPerRow } = config;
  const { threadRows, rowsPerGroup } = countsOf(config);
  const slots = threadRows * config.tileRows;
  const [queries, accumulators] = STREAMED.map((tensor) => registerTile(config, tensor));
  const scores: ThreadScores = {
    config,
    vec4s: 1,
    isExact: true,
    column: () => '4u * slotGroup',
    load: () => treeSum(threadsPerRow, (part) => `partials[slot][${part}]`),
    store: (_gemm, _i, value) => `probabilities[slot] = ${value};`,
    stat: (_, word) => `streamedStat(list, block.start + 4u * slotGroup, ${word}u)`,
  };

  const kernel = wgsl`
    var rowMax = LOWEST;
    var rowSum = 0.0;
    // The first keys are asked for before the queries, so that both are waited for at once.
    var next = first;
    ${STREAMED.map((tensor) => eachChunk(config, tensor, (register) => `var ${register} = ${chunkType(config)}();`))}
    ${loadNext(config, STREAMED)}
    ${loadQueries(config)}
    ${zeroAccumulators(accumulators)}
    while (exists(next)) {
      let block = next;
      advance(list, &next);
      // S = Q K^T
      ${partialScores(queries, streamedRows(config, 'k'), (row) => `partials[${slotOf(config, row)}][threadColumn]`)}
      ${loadNext(config, ['k'])}
      workgroupBarrier();
      if (hasSlot) {
        ${[loadScores(scores), applyMask(scores, 'LOWEST'), onlineSoftmax(scores), storeP(scores, 0)]}
        factors[slot] = rescale;
      }
      workgroupBarrier();
      // O = O * exp2(the old rowMax - the new one) + P V
      ${rescaleAccumulators(accumulators, (row) => `factors[${slotOf(config, row)}]`)}
      ${accumulate(accumulators, streamedRows(config, 'v'), (row) => `probabilities[${slotOf(config, row)}]`, mayHide(config, 'needsMask(block)'))}
      ${loadNext(config, ['v'])}
    }
    ${[combineKeyGroups(config), storeOutput(config)]}`;

  const declarations = wgsl`
    ${exactDeclarations(config.dtype)}
    // One spare element puts neighbouring slots in different banks.
    var<workgroup> partials: array<array<vec4f, ${threadsPerRow + 1}>, ${slots}>;
    var<workgroup> probabilities: array<vec4f, ${slots}>;
    var<workgroup> factors: array<f32, ${slots}>;
    var<workgroup> maxAndSum: array<vec2f, ${slots}>;`;
  const threadLayout = wgsl`
    let threadColumn = thread % ${threadsPerRow}u;
    let threadRow = thread / ${threadsPerRow}u % ${threadRows}u;
    let keyGroup = threadRow / ${rowsPerGroup}u;
    let slot = thread % ${slots}u;
    let slotGroup = slot % ${threadRows}u / ${rowsPerGroup}u;
    let hasSlot = thread < ${slots}u;
    let rowIndex = slot / ${threadRows}u * ${rowsPerGroup}u + slot % ${rowsPerGroup}u;`;
  const [tile, operandType] = [decodeTile(config), chunkType(config)];
  return attentionSource(config, { tile, operandType, chunkSize: 4, declarations, threadLayout }, kernel);
}

function chunkType(config: DecodeConfig): string {
  return chunkVec4s(config) === 2 ? 'vec4u' : vec4Type(config.dtype);
}

function chunksPerRow(config: DecodeConfig, tensor: Streamed): number {
  return widthOf(config, tensor) / 4 / chunkVec4s(config);
}

/** A thread's chunks of a row lie `threadsPerRow` apart. */
function chunksPerThread(config: DecodeConfig, tensor: Streamed): number {
  return Math.ceil(chunksPerRow(config, tensor) / config.threadsPerRow);
}

function registerTile(config: DecodeConfig, tensor: Streamed): RegisterTile {
  return { rows: config.tileRows, vec4s: chunksPerThread(config, tensor) * chunkVec4s(config) };
}

/** vec4 number `at` of a thread's chunks of a row, named `name0`, `name1` and so on. Past the row's end it is zero. */
function unpacked(config: DecodeConfig, tensor: Streamed, name: string, at: number): string {
  const [chunk, half] = chunkVec4s(config) === 2 ? [at >> 1, ['.xy', '.zw'][at % 2]] : [at, ''];
  const values = `unpackQuad(${name}${chunk}${half})`;
  const left = chunksPerRow(config, tensor) - chunk * config.threadsPerRow;
  return left < config.threadsPerRow ? `select(vec4f(), ${values}, threadColumn < ${left}u)` : values;
}

function streamedRows(config: DecodeConfig, tensor: Streamed): StreamedVec4 {
  return (key, at) => unpacked(config, tensor, `${tensor}${key}_`, at);
}

/** The slot of one of this thread's queries. Slots go through every thread row's first query, then every second. */
function slotOf(config: DecodeConfig, row: number): string {
  return `threadRow + ${row * countsOf(config).threadRows}u`;
}

function loadQueries(config: DecodeConfig): string {
  const { rowsPerGroup } = countsOf(config);
  return unroll(config.tileRows, (row) => [
    `let start${row} = rowOf(work, ${row * rowsPerGroup}u + threadRow % ${rowsPerGroup}u).index * ${chunksPerRow(config, 'k')}u + threadColumn;`,
    unroll(chunksPerThread(config, 'k'), (at) => `let q${row}_${at} = q[start${row} + ${at * config.threadsPerRow}u];`),
    unroll(
      registerTile(config, 'k').vec4s,
      (at) => `let resident${row}_${at} = ${unpacked(config, 'k', `q${row}_`, at)} * scales.q;`,
    ),
  ]);
}

/** `body` for each register that holds a chunk of this key group's keys, with its source in the block `next`. */
function eachChunk(config: DecodeConfig, tensor: Streamed, body: (register: string, source: string) => string): string {
  return unroll(4, (key) =>
    unroll(chunksPerThread(config, tensor), (at) => {
      const place = `4u * keyGroup + ${key}u, threadColumn + ${at * config.threadsPerRow}u, ${chunksPerRow(config, tensor)}u`;
      return body(`${tensor}${key}_${at}`, `${tensor}[streamedIndex(list, next.start, ${place})]`);
    }),
  );
}

/** The condition also keeps compilers from moving the loads down to their use. */
function loadNext(config: DecodeConfig, tensors: readonly Streamed[]): string {
  return wgsl`
    if (exists(next)) {
      ${tensors.map((tensor) => eachChunk(config, tensor, (register, source) => `${register} = ${source};`))}
    }`;
}

/** Ends each query's softmax over all key groups, and leaves in `factors` what each slot's accumulators count for. */
function combineKeyGroups(config: DecodeConfig): string {
  const { rowsPerGroup, keyGroups } = countsOf(config);
  const eachGroup = (statement: string): string => wgsl`
    for (var other = 0u; other < ${keyGroups}u; other++) {
      let part = maxAndSum[slot - slotGroup * ${rowsPerGroup}u + other * ${rowsPerGroup}u];
      ${statement}
    }`;
  return wgsl`
    if (hasSlot) { maxAndSum[slot] = vec2f(rowMax, rowSum); }
    workgroupBarrier();
    if (hasSlot) {
      var wholeMax = LOWEST;
      ${eachGroup('wholeMax = max(wholeMax, part.x);')}
      var wholeSum = 0.0;
      ${eachGroup('wholeSum += part.y * exactExp2(vec4f(part.x), safeMax(wholeMax), scales.score).x;')}
      let rescale = exactExp2(vec4f(rowMax), safeMax(wholeMax), scales.score).x;
      factors[slot] = rescale * finishRow(work, softmaxRow, scales, wholeMax, wholeSum, slotGroup == 0u);
    }`;
}

/**
 * Adds up the key groups' accumulators and stores them, one register of each row at a time. A loop would compile faster,
 * but would move the accumulators to local memory, which costs a twentieth of a short call.
 */
function storeOutput(config: DecodeConfig): string {
  const { threadRows, rowsPerGroup, keyGroups } = countsOf(config);
  const [{ rows, vec4s }, perChunk] = [registerTile(config, 'v'), chunkVec4s(config)];
  return unroll(
    vec4s,
    (at) => wgsl`
    workgroupBarrier();
    ${unroll(rows, (row) => `partials[${slotOf(config, row)}][threadColumn] = acc${row}_${at} * factors[${slotOf(config, row)}];`)}
    workgroupBarrier();
    for (var row = threadRow; row < ${config.blockM}u; row += ${threadRows}u) {
      let firstSlot = row / ${rowsPerGroup}u * ${threadRows}u + row % ${rowsPerGroup}u;
      let sum = ${treeSum(keyGroups, (other) => `partials[firstSlot + ${other * rowsPerGroup}u][threadColumn]`)};
      let column = (threadColumn + ${Math.floor(at / perChunk) * config.threadsPerRow}u) * ${perChunk}u + ${at % perChunk}u;
      store_out(work, rowOf(work, row), column, sum);
    }`,
  );
}
