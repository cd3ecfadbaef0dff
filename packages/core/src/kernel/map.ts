import type { Context } from '../context.js';
import { type DType, isHalf, wordCount } from '../dtype.js';
import type { Tensor } from '../tensor.js';
import { elementLoader, FLOAT_FUNCTIONS, scalarType } from './access.js';
import { dispatch } from './dispatch.js';
import { type Binding, defineShader, reads, type ShaderSource, type UniformType, writes } from './shader.js';
import { type Code, unroll, wgsl } from './wgsl.js';

const THREADS = 128;
/** Several, so that each thread has more than one load in flight. */
const WORDS_PER_THREAD = 4;

/** A shader that computes each element of its output by itself. */
export interface MapSource extends Pick<ShaderSource<string, string>, 'fault' | 'declarations'> {
  /** The dtype of each input. The code reads input `x` with `load_x(index)`. */
  readonly inputs: Readonly<Record<string, DType>>;
  /** The dtype of the output. */
  readonly output: DType;
  /** Scalars, which the code reads as `params.name`. */
  readonly uniforms?: Readonly<Record<string, UniformType>>;
  /** The body of a function that returns the element at `index`, in the output's scalar type. */
  readonly element: Code;
}

/** The tensors and scalars of one launch of a map. */
export interface MapArguments {
  /** By the names in the source. */
  readonly inputs: Readonly<Record<string, Tensor>>;
  /** Every element of it is written. */
  readonly output: Tensor;
  /** By the names in the source. */
  readonly uniforms?: Readonly<Record<string, number>>;
}

/** One thread writes each word of the output, so that halves need no atomics even where a row's length is odd. */
function storeWord(dtype: DType): string {
  if (!isHalf(dtype)) return 'output[word] = bitcast<u32>(element(word));';
  return wgsl`
    var pair = vec2f(element(2u * word), 0.0);
    if (2u * word + 1u < params.size) { pair.y = element(2u * word + 1u); }
    output[word] = pack_${dtype}(pair);`;
}

/** Like `defineShader`, for shaders that are one formula per output element. Gives the function that launches one. */
export function defineMap<Config>(
  name: string,
  declare: (config: Config) => MapSource,
): (context: Context, config: Config, args: MapArguments) => void {
  const shaderFor = defineShader(name, (config: Config) => {
    const { inputs, output, uniforms, element, declarations, fault } = declare(config);
    const bindings: Record<string, Binding> = Object.fromEntries(
      Object.keys(inputs).map((input) => [input, reads('u32')]),
    );
    return {
      bindings: { ...bindings, output: writes('u32') } as Record<string, Binding>,
      uniforms: { ...uniforms, size: 'u32', words: 'u32' } as Record<string, UniformType>,
      threads: THREADS,
      fault,
      declarations: wgsl`
        ${FLOAT_FUNCTIONS}
        ${Object.entries(inputs).map(([input, dtype]) => elementLoader(input, dtype))}
        ${declarations}
        fn element(index: u32) -> ${scalarType(output)} {
          ${element}
        }
        fn storeWord(word: u32) {
          if (word >= params.words) { return; }
          ${storeWord(output)}
        }`,
      main: unroll(
        WORDS_PER_THREAD,
        (at) => `storeWord((group * ${WORDS_PER_THREAD}u + ${at}u) * ${THREADS}u + thread);`,
      ),
    };
  });
  return (context, config, { inputs, output, uniforms }) => {
    const words = wordCount(output.dtype, output.size);
    dispatch(context, shaderFor(config), {
      bindings: Object.assign({}, inputs, { output }),
      uniforms: Object.assign({}, uniforms, { size: output.size, words }),
      groups: Math.ceil(words / (THREADS * WORDS_PER_THREAD)),
    });
  };
}
