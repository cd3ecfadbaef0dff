// The stages of a segmented reduction that run its caller's code. Pieces are aligned blocks of positions, in a tree.
// First the terms of each piece that lies within one segment are combined, and levels.ts builds the tree on those.
// Then each segment combines the largest pieces that it covers with the terms at its two ends.
import type { DType } from '../../../dtype.js';
import { elementLoader, FLOAT_FUNCTIONS, scalarType } from '../../access.js';
import { type Binding, reads, type ShaderSource, writes } from '../../shader.js';
import { unroll, wgsl } from '../../wgsl.js';
import { boundsFunctions, type Table } from './bounds.js';
import { WRITE_OFFSETS } from './offsets.js';
import { FAN_SHIFT, type Mapping, PLAN_UNIFORMS, THREADS } from './plan.js';
import type { SegmentSource } from './types.js';
import { type Arithmetic, packValue, storedType, valueFunctions, valueLoader } from './values.js';
import { eachSlot, runCombiner, warpFunctions } from './warp.js';

type Stage = ShaderSource<string, string>;

export function arithmeticOf({ output, combine = 'sum' }: SegmentSource): Arithmetic {
  return { type: scalarType(output), combine };
}

function inputBindings({ inputs, wideInputs = {} }: SegmentSource, { vector }: Mapping): Record<string, Binding> {
  return Object.fromEntries([
    ...Object.keys(inputs).map((name) => [name, reads('u32')]),
    ...Object.entries(wideInputs).map(([name, dtype]) => [name, reads(storedType(dtype, vector))]),
  ]);
}

/** Declares the caller's code, and `combineTerms(run, segment)`. */
function termFunctions(source: SegmentSource, mapping: Mapping): string {
  const { vector } = mapping;
  return wgsl`
    ${FLOAT_FUNCTIONS}
    ${valueFunctions(arithmeticOf(source), vector)}
    ${Object.entries(source.inputs).map(([name, dtype]) => elementLoader(name, dtype))}
    ${Object.entries(source.wideInputs ?? {}).map(([name, dtype]) => valueLoader(name, dtype, vector))}
    ${source.declarations}
    fn segmentTerm(outer: u32, segment: u32, position: u32, column: u32) -> Value {
      ${source.term}
    }
    ${warpFunctions(mapping)}
    ${runCombiner('combineTerms', mapping, (at, place) => `segmentTerm(${place}.outer, given, ${at}, ${place}.column * ${vector}u)`)}`;
}

/** If it `makesOffsets`, its first workgroups do that instead, which saves a dispatch. */
export function piecesStage(source: SegmentSource, mapping: Mapping, makesOffsets: boolean): Stage {
  const table: Table = makesOffsets || mapping.sparse ? 'segmentKeys' : 'segmentStarts';
  const store = (total: string, place: string): string =>
    `if (${place}.isInside) { pieceTotals[pieceIndex(piece, ${place})] = ${total}; }`;
  return {
    bindings: {
      ...inputBindings(source, mapping),
      [table]: reads('u32'),
      ...(makesOffsets && { segmentStarts: writes('u32') }),
      pieceTotals: writes('Value'),
    },
    uniforms: { ...source.uniforms, ...PLAN_UNIFORMS, offsetsPerGroup: 'u32', offsetGroups: 'u32' },
    threads: THREADS,
    declarations: [termFunctions(source, mapping), boundsFunctions(table), makesOffsets && WRITE_OFFSETS],
    main: wgsl`
      ${makesOffsets && 'if (group < params.offsetGroups) {\nwriteOffsets(group, thread);\nreturn;\n}'}
      let piece = takeItem(warpOf(group - params.offsetGroups, thread), params.positions >> params.pieceShift);
      let run = wholeRun(piece << params.pieceShift, 1u << params.pieceShift);
      let segment = segmentHolding(run.first, run.first + run.count);
      let isWhole = slotPlace0.isInside && segment < params.segments;
      if (isWhole) { combineTerms(run, segment); }
      ${mapping.hasLanes && 'combineLanes(thread);'}
      if (isWhole && warpLane == 0u) {
        ${eachSlot(mapping, store)}
      }`,
  };
}

const COMBINE_SEGMENT = /* @__PURE__ */ wgsl`
  // Narrows a range to the pieces of the next level that it covers, and gives the rest of it.
  fn peelEnds(range: ptr<function, vec2u>, shift: u32, isTop: bool) -> Run {
    let whole = *range;
    let covered = vec2u(whole.x + (1u << shift) - 1u, whole.y) >> vec2u(shift);
    *range = select(covered, vec2u(), isTop || covered.x >= covered.y);
    let gap = (range.y - range.x) << shift;
    return Run(whole.x, whole.y - whole.x - gap, (covered.x << shift) - whole.x, gap);
  }
  // Gives the number of the segment's terms.
  fn combineSegment(segment: u32) -> u32 {
    if (!slotPlace0.isInside) { return 0u; }
    var range = boundsOf(segment);
    let count = range.y - range.x;
    combineTerms(peelEnds(&range, params.pieceShift, params.pieceLevels == 0u), segment);
    var levelStart = 0u;
    var pieces = params.positions >> params.pieceShift;
    for (var level = 1u; range.x < range.y; level++) {
      combinePieces(peelEnds(&range, ${FAN_SHIFT}u, level == params.pieceLevels), levelStart);
      levelStart += pieces;
      pieces >>= ${FAN_SHIFT}u;
    }
    return count;
  }`;

/** Declares the caller's `finishSegment`. */
function finisher({ finish = 'return total;' }: SegmentSource): string {
  return wgsl`
    fn finishSegment(total: Value, outer: u32, segment: u32, column: u32, index: u32, count: u32) -> Value {
      ${finish}
    }`;
}

function reduceSegment({ hasLanes }: Mapping, warp: string): string {
  return wgsl`
    let segment = takeItem(${warp}, params.segments);
    let count = combineSegment(segment);
    ${hasLanes && 'combineLanes(thread);'}`;
}

function reduceValues(output: DType, mapping: Mapping): string {
  const store = (total: string, place: string): string => wgsl`
    if (${place}.isInside && warpLane == 0u) {
      let result = finishAt(${total}, ${place}, segment, count);
      segmentResults[valueIndex(segment, ${place})] = ${packValue('result', output, mapping.vector)};
    }`;
  return wgsl`
    ${reduceSegment(mapping, 'warp')}
    ${eachSlot(mapping, store)}`;
}

function reducePair(output: DType, mapping: Mapping): string {
  const { hasLanes, sparse } = mapping;
  return wgsl`
    let word = warp${sparse && ' / 2u'};
    var pair = vec2f();
    for (var side = 0u; side < 2u; side++) {
      ${hasLanes && 'workgroupBarrier();'}
      ${reduceSegment(mapping, '2u * word + side')}
      ${sparse && '// If both halves have terms, the word belongs to the first.\nif (2u * word + side < warp && count > 0u) { return; }'}
      pair = vec2f(pair.y, 0.0);
      if (slotPlace0.isInside && warpLane == 0u) { pair.y = finishAt(slotTotal0, slotPlace0, segment, count); }
    }
    if (2u * word < params.outerValues * params.segments * params.width && warpLane == 0u) {
      segmentResults[word] = pack_${output}(pair);
    }`;
}

/** Threads start as [outer, position, column]. Those at the head of a run take on its segment, and the rest are done. */
const WARP_OF_RUN = /* @__PURE__ */ wgsl`
  let position = takeItem(warpOf(group, thread), params.positions);
  let key = segmentKeys[position];
  if (!slotPlace0.isInside || key >= params.segments || (position > 0u && segmentKeys[position - 1u] == key)) { return; }
  let warp = valueIndex(key, slotPlace0);`;

export function segmentsStage(source: SegmentSource, mapping: Mapping): Stage {
  const { vector, pairs, sparse } = mapping;
  const table: Table = sparse ? 'segmentKeys' : 'segmentStarts';
  const { output } = source;
  return {
    bindings: {
      ...inputBindings(source, mapping),
      [table]: reads('u32'),
      pieceTotals: reads('Value'),
      segmentResults: writes(storedType(output, vector)),
    },
    uniforms: { ...source.uniforms, ...PLAN_UNIFORMS },
    threads: THREADS,
    declarations: wgsl`
      ${termFunctions(source, mapping)}
      ${boundsFunctions(table)}
      ${runCombiner('combinePieces', mapping, (at, place) => `pieceTotals[pieceIndex(given + ${at}, ${place})]`)}
      ${COMBINE_SEGMENT}
      ${finisher(source)}
      fn valueIndex(segment: u32, place: SlotPlace) -> u32 {
        return (place.outer * params.segments + segment) * params.rowValues + place.column;
      }
      fn finishAt(total: Value, place: SlotPlace, segment: u32, count: u32) -> Value {
        let index = valueIndex(segment, place) * ${vector}u;
        return finishSegment(total, place.outer, segment, place.column * ${vector}u, index, count);
      }`,
    main: [
      sparse ? WARP_OF_RUN : 'let warp = warpOf(group, thread);',
      (pairs ? reducePair : reduceValues)(output, mapping),
    ],
  };
}

/** The stores that each thread of `fillStage` makes. */
export const FILLS_PER_THREAD = 8;

/** For a sparse mapping: writes the whole output as if no segment had terms. */
export function fillStage(source: SegmentSource, mapping: Mapping): Stage {
  const { vector, pairs } = mapping;
  const { output } = source;
  const stored = pairs
    ? `pack_${output}(vec2f(emptyAt(2u * at), emptyAt(min(2u * at + 1u, params.lastValue))))`
    : packValue('emptyAt(at)', output, vector);
  return {
    bindings: { ...inputBindings(source, mapping), segmentResults: writes(storedType(output, vector)) },
    uniforms: { ...source.uniforms, ...PLAN_UNIFORMS, lastValue: 'u32', fillStores: 'u32' },
    threads: THREADS,
    declarations: wgsl`
      ${termFunctions(source, mapping)}
      ${finisher(source)}
      fn emptyAt(value: u32) -> Value {
        let row = value / params.rowValues;
        let column = value % params.rowValues * ${vector}u;
        return finishSegment(noTerms(), row / params.segments, row % params.segments, column, value * ${vector}u, 0u);
      }
      fn fillAt(at: u32) {
        if (at < params.fillStores) { segmentResults[at] = ${stored}; }
      }`,
    main: unroll(FILLS_PER_THREAD, (at) => `fillAt((group * ${FILLS_PER_THREAD}u + ${at}u) * ${THREADS}u + thread);`),
  };
}
