// WGSL cannot index bindings, so a shader has a slot of bindings for each item of a launch. A workgroup finds its slot
// by binary search. Only the loads and stores are repeated for each slot: the arithmetic between them is there once.
import { type FloatDType, isHalf } from '../../dtype.js';
import { FLOAT_FUNCTIONS } from '../access.js';
import { listOf, vectorType } from '../broadcast/evaluate.js';
import { isPacked, wordsOf } from '../broadcast/layout.js';
import { reads, type ShaderSource, writes } from '../shader.js';
import { type Code, unroll, wgsl } from '../wgsl.js';
import type { MultiTensorSource } from './types.js';

export interface SlotLayout {
  /** The dtype of each operand. */
  readonly dtypes: readonly FloatDType[];
  /** The elements in a vector. Two serve any size, and more need one that they divide. */
  readonly lanes: number;
  readonly slots: number;
}

/** The names of one slot's bindings and uniforms. `end` is the first workgroup after the slot's. */
export interface SlotNames {
  readonly tensors: readonly string[];
  readonly numbers: readonly string[];
  readonly size: string;
  readonly end: string;
}

export function slotNames({ operands, numbers = [] }: MultiTensorSource, slot: number): SlotNames {
  const inSlot = (name: string): string => `${name}${slot}`;
  return {
    tensors: Object.keys(operands).map(inSlot),
    numbers: numbers.map(inSlot),
    size: inSlot('size'),
    end: inSlot('end'),
  };
}

/** Runs `body` for the workgroup's slot, which is one of `low` up to `high`. */
function inOwnSlot(low: number, high: number, body: (slot: number) => Code): Code {
  if (high - low === 1) return body(low);
  const middle = (low + high) >> 1;
  return wgsl`
    if (group < params.end${middle - 1}) {
      ${inOwnSlot(low, middle, body)}
    } else {
      ${inOwnSlot(middle, high, body)}
    }`;
}

/** The index of a thread's element. Its vectors are a workgroup's width apart, so that accesses coalesce. */
function positionIn(threads: number, lanes: number, vector: number, lane: number): string {
  return `first + ${vector * threads * lanes + lane}u`;
}

/** The code for one operand. Its vectors go to and from memory through a variable each, which holds their words. */
interface Operand {
  readonly declare: Code;
  load(slot: number): Code;
  readonly unpack: Code;
  readonly pack: Code;
  store(slot: number): Code;
}

function operandOf(
  { operands, threads, vectors }: MultiTensorSource,
  name: string,
  dtype: FloatDType,
  lanes: number,
): Operand {
  const [isRead, isWritten] = [operands[name] !== 'write', operands[name] !== 'read'];
  const words = wordsOf(dtype, lanes);
  const type = words === 1 ? 'u32' : `vec${words}u`;
  const variable = (vector: number): string => `${name}Words${vector}`;
  const place = (vector: number, lane = 0): string => positionIn(threads, lanes, vector, lane);
  const memory = (slot: number, vector: number, lane = 0): string =>
    `${name}${slot}[${isPacked(dtype, lanes) ? `(${place(vector)}) / ${lanes}u` : place(vector, lane)}]`;
  // A wide vector lies wholly inside its tensor or wholly outside.
  const isInside = (vector: number, lane = 0): string => `${place(vector, lanes > 2 ? 0 : lane)} < size`;

  const load = (slot: number, vector: number): string =>
    isPacked(dtype, lanes) ? memory(slot, vector) : `vec2u(${memory(slot, vector)}, ${memory(slot, vector, 1)})`;
  const element = (at: number): string => {
    const [vector, lane] = [Math.floor(at / lanes), at % lanes];
    const word = words === 1 ? variable(vector) : `${variable(vector)}[${isHalf(dtype) ? lane >> 1 : lane}]`;
    const value = isHalf(dtype) ? `unpack_${dtype}(${word})[${lane & 1}]` : `bitcast<f32>(${word})`;
    return `select(0.0, ${value}, ${isInside(vector, lane)})`;
  };
  const packedWord = (vector: number, word: number): string => {
    const lane = (at: number): string => `${name}[${vector * lanes + at}]`;
    if (!isHalf(dtype)) return `bitcast<u32>(${lane(word)})`;
    return `stored_${dtype}(vec2f(${lane(2 * word)}, select(0.0, ${lane(2 * word + 1)}, ${isInside(vector, 1)})))`;
  };
  const store = (slot: number, vector: number): Code =>
    isPacked(dtype, lanes)
      ? `if (${isInside(vector)}) { ${memory(slot, vector)} = ${variable(vector)}; }`
      : unroll(
          2,
          (lane) => `if (${isInside(vector, lane)}) { ${memory(slot, vector, lane)} = ${variable(vector)}[${lane}]; }`,
        );

  const count = vectors * lanes;
  return {
    declare: unroll(vectors, (vector) => `var ${variable(vector)}: ${type};`),
    load: (slot) => isRead && unroll(vectors, (vector) => `${variable(vector)} = ${load(slot, vector)};`),
    unpack: `var ${name} = array<f32, ${count}>(${isRead ? listOf(count, element) : ''});`,
    pack:
      isWritten &&
      unroll(
        vectors,
        (vector) => `${variable(vector)} = ${type}(${listOf(words, (word) => packedWord(vector, word))});`,
      ),
    store: (slot) => isWritten && unroll(vectors, (vector) => store(slot, vector)),
  };
}

export function slotShader(
  source: MultiTensorSource,
  { dtypes, lanes, slots }: SlotLayout,
): ShaderSource<string, string> {
  const { threads, vectors, numbers = [] } = source;
  const accesses = Object.values(source.operands);
  const operands = Object.keys(source.operands).map((name, at) => operandOf(source, name, dtypes[at], lanes));
  const [bindings, uniforms] = [{ ...source.bindings }, { ...source.uniforms }];
  uniforms.firstGroup = 'u32';
  for (let slot = 0; slot < slots; slot++) {
    const names = slotNames(source, slot);
    for (const [at, name] of names.tensors.entries()) {
      bindings[name] = (accesses[at] === 'read' ? reads : writes)(vectorType(dtypes[at], lanes));
    }
    for (const name of [names.size, names.end]) uniforms[name] = 'u32';
    for (const name of names.numbers) uniforms[name] = 'f32';
  }
  // A vector past the end is loaded and dropped: the back end keeps its loads in bounds, and a branch would delay them.
  const enter = (slot: number): Code => wgsl`
    first = ((group - ${slot === 0 ? '0u' : `params.end${slot - 1}`}) * ${threads * vectors}u + thread) * ${lanes}u;
    ${['size', ...numbers].map((name) => `${name} = params.${name}${slot};`)}
    ${operands.map(({ load }) => load(slot))}`;
  const hasStores = accesses.some((access) => access !== 'read');
  return {
    bindings,
    uniforms,
    threads,
    declarations: [FLOAT_FUNCTIONS, source.declarations],
    main: wgsl`
      var first: u32;
      var size: u32;
      ${numbers.map((name) => `var ${name}: f32;`)}
      ${operands.map(({ declare }) => declare)}
      ${inOwnSlot(0, slots, enter)}
      ${operands.map(({ unpack }) => unpack)}
      ${source.main(vectors * lanes, (at) => positionIn(threads, lanes, Math.floor(at / lanes), at % lanes))}
      ${operands.map(({ pack }) => pack)}
      ${hasStores && inOwnSlot(0, slots, (slot) => operands.map(({ store }) => store(slot)))}`,
  };
}
