// The part that the map and the sum share: the inputs' bindings, and `evaluate`, which loads and computes a vector.
import { type DType, isHalf } from '../../dtype.js';
import type { Tensor } from '../../tensor.js';
import { elementLoader, FLOAT_FUNCTIONS, scalarType } from '../access.js';
import { dispatch } from '../dispatch.js';
import { type Binding, reads, type Shader, type UniformType } from '../shader.js';
import { offsetFunction, offsetUniforms } from '../strides.js';
import { type Code, unroll, wgsl } from '../wgsl.js';
import { type Layout, wordsOf } from './layout.js';
import type { Broadcast, BroadcastSource } from './types.js';

/** `count` pieces of code, separated by commas. */
export function listOf(count: number, item: (at: number) => string): string {
  return Array.from({ length: count }, (_, at) => item(at)).join(', ');
}

/** The element type of a binding that is accessed by vectors. */
export function vectorType(dtype: DType, lanes: number): string {
  return lanes > 2 ? `vec${wordsOf(dtype, lanes)}u` : 'u32';
}

/** The code that reads one input: what it declares, what it loads for a vector, and each lane's element. */
interface Reader {
  readonly binding: Binding | false;
  readonly declarations: Code;
  readonly load: Code;
  lane(lane: number): string;
}

function readerOf(at: number, dtype: DType, { lanes, inputs }: Layout): Reader {
  const { loads, rank, alias } = inputs[at];
  const buffer = alias === undefined ? `input${at}` : `output${alias}`;
  const loaded = `loaded${at}`;
  // A compiler that saw two loads of one address would fold x − x to 0, even for NaN. So add a 0 that it cannot see.
  const isRepeat = alias !== undefined && inputs.findIndex((other) => other.alias === alias) < at;
  const shift = isRepeat ? ` + (params.groups >> 31u) * ${at * lanes}u` : '';
  const offset = (position: string): string =>
    rank === undefined ? `(${position}${shift})` : `offset${at}(${position})`;
  const walk = rank !== undefined && offsetFunction(`offset${at}`, rank);
  if (loads === 'vector') {
    const word = (index: number): string => (lanes > 2 ? `${loaded}[${index}]` : loaded);
    return {
      binding: alias === undefined && reads(vectorType(dtype, lanes)),
      declarations: walk,
      load: `let ${loaded} = ${buffer}[${offset('first')} / ${lanes}u];`,
      lane: (lane) =>
        isHalf(dtype)
          ? `unpack_${dtype}(${word(lane >> 1)})[${lane & 1}]`
          : `bitcast<${scalarType(dtype)}>(${word(lane)})`,
    };
  }
  return {
    binding: alias === undefined && reads('u32'),
    declarations: [walk, elementLoader(`input${at}`, dtype, buffer)],
    load: loads === 'one' && `let ${loaded} = load_input${at}(${offset('first')});`,
    lane: (lane) => (loads === 'one' ? loaded : `load_input${at}(${offset(`first + ${lane}u`)})`),
  };
}

/** Declares `element(x0, x1, …)`, whose result has `y0`, `y1`, …. It reads the numbers from `params.n0`, `params.n1`, …. */
export function elementFunction(source: BroadcastSource): Code {
  const { inputs, numbers = [], outputs, results } = source;
  return wgsl`
    ${source.declarations}
    struct Element {
      ${outputs.map((dtype, at) => `y${at}: ${scalarType(dtype)},`)}
    }
    fn element(${inputs.map((dtype, at) => `x${at}: ${scalarType(dtype)}`).join(', ')}) -> Element {
      ${unroll(numbers.length, (at) => `let n${at} = params.n${at};`)}
      ${source.statements}
      return Element(${results.join(', ')});
    }`;
}

/** What a shader adds to its own source to have `evaluate`. */
export interface Evaluation {
  readonly bindings: Record<string, Binding | false>;
  readonly uniforms: Record<string, UniformType>;
  readonly declarations: Code;
}

/** Declares `evaluate(first)`, which gives an `Element` for each lane from position `first` on. */
export function evaluation(source: BroadcastSource, layout: Layout): Evaluation {
  const { lanes, inputs } = layout;
  const { numbers = [] } = source;
  const readers = source.inputs.map((dtype, at) => readerOf(at, dtype, layout));
  return {
    bindings: Object.fromEntries(readers.map(({ binding }, at) => [`input${at}`, binding])),
    uniforms: Object.assign(
      Object.fromEntries(numbers.map((type, at) => [`n${at}`, type])),
      ...inputs.map(({ rank = 0 }, at) => offsetUniforms(`offset${at}`, rank)),
    ),
    declarations: wgsl`
      ${FLOAT_FUNCTIONS}
      ${elementFunction(source)}
      ${readers.map(({ declarations }) => declarations)}
      fn evaluate(first: u32) -> array<Element, ${lanes}> {
        ${readers.map(({ load }) => load)}
        return array(
          ${unroll(lanes, (lane) => `element(${readers.map((reader) => reader.lane(lane)).join(', ')}),`)}
        );
      }`,
  };
}

/** The plan that is one dispatch of a shader with `evaluate`. */
export function launchOf(
  source: BroadcastSource,
  shader: Shader,
  uniforms: Record<string, number>,
  groups: number,
): Broadcast {
  const inputNames = source.inputs.map((_, at) => `input${at}`);
  const outputNames = source.outputs.map((_, at) => `output${at}`);
  const numberNames = (source.numbers ?? []).map((_, at) => `n${at}`);
  return (context, { inputs, outputs, numbers = [] }) => {
    const bindings: Record<string, Tensor> = {};
    for (let at = 0; at < inputNames.length; at++) bindings[inputNames[at]] = inputs[at];
    for (let at = 0; at < outputNames.length; at++) bindings[outputNames[at]] = outputs[at];
    // The record can be reused, because `dispatch` copies its values at once.
    for (let at = 0; at < numberNames.length; at++) uniforms[numberNames[at]] = numbers[at];
    dispatch(context, shader, { bindings, uniforms, groups });
  };
}
