// A workgroup scans one box of [outer, length, inner], whose sides are powers of two. The box is staged in the order
// that it has in memory, so loads and stores are coalesced whatever its shape.
import { type DType, isHalf } from '../../../dtype.js';
import { elementLoader, FLOAT_FUNCTIONS, scalarType } from '../../access.js';
import { defineShader, reads, writes } from '../../shader.js';
import { unroll, wgsl } from '../../wgsl.js';

const THREADS = 256;
/** Each thread adds 2^STEP_SHIFT neighbours along the axis by itself. */
export const STEP_SHIFT = 3;
const STEPS = 2 ** STEP_SHIFT;
/** A box has 2^BOX_SHIFT elements. */
export const BOX_SHIFT: number = 8 + STEP_SHIFT;

export interface ScanConfig {
  readonly from: DType;
  readonly to: DType;
  /** Each box's totals; or running sums, which start from zero or from the sum of the boxes before. */
  readonly gives: 'totals' | 'sums' | 'carried sums';
}

const GEOMETRY = /* @__PURE__ */ wgsl`
  // Coordinates are (outer, along the axis, inner).
  fn sideShifts() -> vec3u {
    return vec3u(${BOX_SHIFT}u - params.lengthShift - params.innerShift, params.lengthShift, params.innerShift);
  }
  fn boxOf(group: u32) -> vec3u {
    let rest = group / params.innerBoxes;
    return vec3u(rest / params.chunks, rest % params.chunks, group % params.innerBoxes);
  }
  fn withinBox(slot: u32) -> vec3u {
    let sides = sideShifts();
    return (vec3u(slot) >> vec3u(sides.y + sides.z, sides.z, 0u)) & ((vec3u(1u) << sides) - 1u);
  }
  fn indexOf(at: vec3u, length: u32) -> u32 {
    return (at.x * length + at.y) * params.inner + at.z;
  }
  // A slot's index in the tensor, and how far the tensor reaches from it along each axis.
  struct Place {
    index: u32,
    room: vec3u,
  }
  fn placeOf(box: vec3u, slot: u32) -> Place {
    let at = (box << sideShifts()) | withinBox(slot);
    let shape = vec3u(params.outer, params.length, params.inner);
    return Place(indexOf(at, params.length), shape - min(at, shape));
  }
  // A thread's slots differ by constants with no bit in common with its first, so these two cost it little.
  fn isInside(place: Place, ahead: u32) -> bool {
    return all(withinBox(ahead) < place.room);
  }
  fn indexAhead(place: Place, ahead: u32) -> u32 {
    return place.index + indexOf(withinBox(ahead), params.length);
  }
  // One word of padding in 32 keeps threads that are ${STEPS} slots apart on different banks.
  fn padded(slot: u32) -> u32 {
    return slot + (slot >> 5u);
  }`;

function stageBox(from: DType): string {
  const element = 'load_x(select(0u, indexAhead(place, ahead), isInside(place, ahead)))';
  return wgsl`
    fn fetch(place: Place, ahead: u32) -> Sum {
      return select(Sum(), Sum(${from === 'bool' ? `${element} != 0u` : element}), isInside(place, ahead));
    }
    fn stageBox(box: vec3u, thread: u32) {
      let place = placeOf(box, thread);
      ${unroll(STEPS, (step) => `let value${step} = fetch(place, ${step * THREADS}u);`)}
      ${unroll(STEPS, (step) => `staged[padded(thread) + padded(${step * THREADS}u)] = value${step};`)}
      workgroupBarrier();
    }`;
}

/** Nothing is subtracted, so an infinity spoils only the sums that it is part of. */
const SUM_OF_EARLIER_LANES = /* @__PURE__ */ wgsl`
  fn sumOfEarlierLanes(thread: u32, lane: u32, lanes: u32, own: Sum) -> Sum {
    var sum = own;
    laneSums[thread] = sum;
    for (var span = 1u; span < lanes; span *= 2u) {
      workgroupBarrier();
      if (lane >= span) { sum += laneSums[thread - (span << params.innerShift)]; }
      workgroupBarrier();
      laneSums[thread] = sum;
    }
    workgroupBarrier();
    if (lane == 0u) { return Sum(); }
    return laneSums[thread - (1u << params.innerShift)];
  }`;

/** A pair of halves never straddles two boxes: the launch sees to that. */
function storeBox(to: DType): string {
  const perWord = isHalf(to) ? 2 : 1;
  const store = (ahead: number): string => {
    const at = `padded(own) + padded(${ahead}u)`;
    const word = isHalf(to) ? `pack_${to}(vec2f(staged[${at}], staged[${at} + 1u]))` : `bitcast<u32>(staged[${at}])`;
    return `if (isInside(place, ${ahead}u)) { out[indexAhead(place, ${ahead}u) / ${perWord}u] = ${word}; }`;
  };
  return wgsl`
    workgroupBarrier();
    let own = thread * ${perWord}u;
    let place = placeOf(box, own);
    ${unroll(STEPS / perWord, (step) => store(step * THREADS * perWord))}`;
}

export const scanShader = /* @__PURE__ */ defineShader('prefixSum', ({ from, to, gives }: ScanConfig) => ({
  bindings: { x: reads('u32'), carries: gives === 'carried sums' && reads('Sum'), out: writes('u32') },
  uniforms: {
    outer: 'u32',
    length: 'u32',
    inner: 'u32',
    lengthShift: 'u32',
    innerShift: 'u32',
    chunks: 'u32',
    innerBoxes: 'u32',
    exclusive: 'u32',
    reverse: 'u32',
  },
  threads: THREADS,
  declarations: wgsl`
    alias Sum = ${scalarType(to)};
    var<workgroup> staged: array<Sum, ${(THREADS * STEPS * 33) / 32}>;
    var<workgroup> laneSums: array<Sum, ${THREADS}>;
    ${FLOAT_FUNCTIONS}
    ${elementLoader('x', from)}
    ${GEOMETRY}
    ${stageBox(from)}
    ${SUM_OF_EARLIER_LANES}`,
  main: wgsl`
    let box = boxOf(group);
    stageBox(box, thread);
    let lanes = 1u << (params.lengthShift - ${STEP_SHIFT}u);
    let lane = (thread >> params.innerShift) & (lanes - 1u);
    let column = thread & ((1u << params.innerShift) - 1u);
    let first = ((thread - column) << ${STEP_SHIFT}u) | column;
    // Flipping the bits of a slot's place along the axis mirrors the box.
    let mirror = (params.reverse * ((1u << params.lengthShift) - 1u)) << params.innerShift;
    ${unroll(STEPS, (step) => `let slot${step} = padded((first + (${step}u << params.innerShift)) ^ mirror);`)}
    ${unroll(STEPS, (step) => `let sum${step} = ${step > 0 ? `sum${step - 1} + ` : ''}staged[slot${step}];`)}
    var before = sumOfEarlierLanes(thread, lane, lanes, sum${STEPS - 1});
    let line = (box << sideShifts()) | withinBox(first);
    let isLine = line.x < params.outer && line.z < params.inner;
    let chunk = indexOf(vec3u(line.x, box.y, line.z), params.chunks);
    ${gives === 'carried sums' && 'if (isLine) { before += carries[chunk]; }'}
    ${
      gives === 'totals'
        ? `if (lane == lanes - 1u && isLine) { out[chunk] = bitcast<u32>(before + sum${STEPS - 1}); }`
        : [
            unroll(STEPS, (step) => {
              const earlier = step > 0 ? `sum${step - 1}` : 'Sum()';
              return `staged[slot${step}] = before + select(sum${step}, ${earlier}, params.exclusive != 0u);`;
            }),
            storeBox(to),
          ]
    }`,
}));
