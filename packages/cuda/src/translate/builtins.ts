// WGSL's builtin functions. exp, log, sqrt and their kin use the hardware's approximations, which are within WGSL's
// bounds and are what a Vulkan driver uses. The trigonometric functions and pow are CUDA's accurate ones.
import { f32Type, type ScalarKind, type StructType, type Type, u32Type } from 'wesl/core';
import { type Formula, type Library, type Operand, partOf, times } from './library.js';
import { binary, scalarOf, sumOfProducts, unary } from './operators.js';
import { PTX, UNIFORM_LOAD } from './prelude.js';

/** A body in the scalars `a` to `d`, for all types or for each. */
type ScalarBody = string | Partial<Record<ScalarKind, string>>;

const LIKE_C = 'acos acosh asin asinh atan atanh ceil cos cosh floor sin sinh sqrt tan tanh trunc'.split(' ');

/** Shifts by 32 are done in 64 bits. */
const FIELD = 'const u32 offset = min(OFFSET, 32u), count = min(COUNT, 32u - offset);';
const EXTRACTED = `${FIELD.replace('OFFSET', 'b').replace('COUNT', 'c')} const u32 field = u32(((unsigned long long)u32(a) >> offset) & ((1ull << count) - 1));`;
const INSERTED = `${FIELD.replace('OFFSET', 'c').replace('COUNT', 'd')} const u32 mask = u32(((1ull << count) - 1) << offset);`;

/** Those that work on each component by itself. */
const COMPONENTWISE: Readonly<Record<string, ScalarBody>> = {
  ...Object.fromEntries(LIKE_C.map((name) => [name, `${name}f(a)`])),
  abs: { f32: 'fabsf(a)', i32: 'i32(a < 0 ? 0u - u32(a) : u32(a))', u32: 'a' },
  atan2: 'atan2f(a, b)',
  clamp: { f32: 'fminf(fmaxf(a, b), c)', i32: 'min(max(a, b), c)', u32: 'min(max(a, b), c)' },
  countLeadingZeros: '__clz(i32(a))',
  countOneBits: '__popc(u32(a))',
  countTrailingZeros: '__clz(i32(__brev(u32(a))))',
  degrees: 'a * 57.2957795f',
  exp: 'ptx_exp2(a * 1.44269504f)',
  exp2: 'ptx_exp2(a)',
  extractBits: {
    u32: `${EXTRACTED} return field;`,
    i32: `${EXTRACTED} const u32 sign = u32((1ull << count) >> 1); return i32((field ^ sign) - sign);`,
  },
  firstLeadingBit: { u32: '31 - __clz(i32(a))', i32: '31 - __clz(a ^ (a >> 31))' },
  firstTrailingBit: '__ffs(i32(a)) - 1',
  fma: 'fmaf(a, b, c)',
  fract: 'a - floorf(a)',
  insertBits: `${INSERTED} return (u32(a) & ~mask) | ((u32(b) << (offset & 31u)) & mask);`,
  inverseSqrt: 'rsqrtf(a)',
  ldexp: 'ldexpf(a, b)',
  log: '__logf(a)',
  log2: '__log2f(a)',
  max: { f32: 'fmaxf(a, b)', i32: 'max(a, b)', u32: 'max(a, b)' },
  min: { f32: 'fminf(a, b)', i32: 'min(a, b)', u32: 'min(a, b)' },
  mix: 'a * (1.0f - c) + b * c',
  pow: 'powf(a, b)',
  quantizeToF16: 'f32 low, high; ptx_unpackHalves(ptx_packHalves(a, 0.0f), low, high); return low;',
  radians: 'a * 0.0174532925f',
  reverseBits: '__brev(u32(a))',
  round: 'rintf(a)',
  saturate: 'fminf(fmaxf(a, 0.0f), 1.0f)',
  // As a function, it evaluates both values.
  select: 'c ? b : a',
  sign: '(a > 0) - (a < 0)',
  smoothstep: 'const f32 t = fminf(fmaxf((c - a) / (b - a), 0.0f), 1.0f); return t * t * (3.0f - 2.0f * t);',
  step: 'a <= b ? 1.0f : 0.0f',
};

/** What each atomic does to `*a` with `b`. Like WGSL's, CUDA's are relaxed. */
const ATOMICS: Readonly<Record<string, string>> = {
  ...Object.fromEntries(
    ['Add', 'Sub', 'Max', 'Min', 'And', 'Or', 'Xor'].map((name) => [`atomic${name}`, `atomic${name}(a, b)`]),
  ),
  atomicExchange: 'atomicExch(a, b)',
  atomicCompareExchangeWeak: 'const auto old = atomicCAS(a, b, c); return {old, old == b};',
  atomicLoad: '*(volatile TYPE*)a',
  atomicStore: '*(volatile TYPE*)a = b;',
};

/** The fields of a word, lowest first: their width, and how a component becomes one, or one a component. */
type Packing = readonly [bits: number, convert: (value: string) => string];

const normalized = (bits: number, least: string, scale: number): Packing => [
  bits,
  (x) => `i32(floorf(0.5f + ${scale}.0f * fminf(fmaxf(${x}, ${least}), 1.0f)))`,
];

const PACKS: Readonly<Record<string, Packing>> = {
  pack4x8snorm: normalized(8, '-1.0f', 127),
  pack4x8unorm: normalized(8, '0.0f', 255),
  pack2x16snorm: normalized(16, '-1.0f', 32767),
  pack2x16unorm: normalized(16, '0.0f', 65535),
  pack4xI8: [8, (x) => x],
  pack4xU8: [8, (x) => x],
  pack4xI8Clamp: [8, (x) => `min(max(${x}, -128), 127)`],
  pack4xU8Clamp: [8, (x) => `min(${x}, 255u)`],
};

const UNPACKS: Readonly<Record<string, Packing>> = {
  unpack4x8snorm: [8, (x) => `fmaxf(__fdiv_rn((signed char)${x}, 127.0f), -1.0f)`],
  unpack4x8unorm: [8, (x) => `__fdiv_rn((unsigned char)${x}, 255.0f)`],
  unpack2x16snorm: [16, (x) => `fmaxf(__fdiv_rn((short)${x}, 32767.0f), -1.0f)`],
  unpack2x16unorm: [16, (x) => `__fdiv_rn((unsigned short)${x}, 65535.0f)`],
  unpack4xI8: [8, (x) => `(signed char)${x}`],
  unpack4xU8: [8, (x) => `(unsigned char)${x}`],
};

/** Writes the body of a helper, from its parameters. */
type Body = (library: Library, parameters: Operand[], result: Type) => string;

/** The components of a vector, or the columns of a matrix. A scalar has one. */
function countOf({ type }: Operand): number {
  return type.kind === 'vector' ? type.size : type.kind === 'matrix' ? type.cols : 1;
}

function partsOf(operand: Operand): string[] {
  return times(countOf(operand), (at) => partOf(operand, at).code);
}

function dot(library: Library, a: Operand, b: Operand): string {
  return `(${sumOfProducts(library, a, b, countOf(a), partOf(a, 0).type)})`;
}

/** `vector` times an f32. */
function scaled(library: Library, vector: Operand, factor: string): Operand {
  return { ...vector, code: binary(library, '*', vector, { code: `(${factor})`, type: f32Type }, vector.type) };
}

/** Laplace's expansion along the first of these columns. */
function minor(matrix: Operand, column: number, rows: readonly number[]): string {
  const terms = rows.map((row, at) => {
    const entry = partOf(partOf(matrix, column), row).code;
    const rest = rows.length > 1 ? ` * (${minor(matrix, column + 1, rows.toSpliced(at, 1))})` : '';
    return `${at === 0 ? '' : at % 2 ? '- ' : '+ '}${entry}${rest}`;
  });
  return terms.join(' ');
}

function split(cFunction: string): Body {
  return (library, [a], result) => {
    const [fract, other] = (result as StructType).members.map(({ name, type }) => ({ code: `parts.${name}`, type }));
    const steps = partsOf(a).map(
      (x, at) => `${partOf(fract, at).code} = ${cFunction}(${x}, &${partOf(other, at).code});`,
    );
    return `${library.nameOf(result)} parts; ${steps.join(' ')} return parts;`;
  };
}

function packedDot(byte: string): Body {
  return () => times(4, (at) => `(${byte})(a >> ${8 * at}) * (${byte})(b >> ${8 * at})`).join(' + ');
}

/** Those that take their operands whole. */
const WHOLE: Readonly<Record<string, Body>> = {
  all: (_, [a]) => partsOf(a).join(' & '),
  any: (_, [a]) => partsOf(a).join(' | '),
  cross: (library, _, result) =>
    library.construct(result, ['a.y * b.z - a.z * b.y', 'a.z * b.x - a.x * b.z', 'a.x * b.y - a.y * b.x']),
  determinant: (_, [a]) => minor(a, 0, [0, 1, 2, 3].slice(0, countOf(a))),
  distance: (library, [a, b], result) =>
    builtin(library, 'length', [{ ...a, code: binary(library, '-', a, b, a.type) }], result),
  dot: (library, [a, b]) => dot(library, a, b),
  dot4I8Packed: packedDot('signed char'),
  dot4U8Packed: packedDot('unsigned char'),
  faceForward: (library, [a, b, c]) => `${dot(library, b, c)} < 0.0f ? a : ${unary(library, '-', a)}`,
  frexp: split('frexpf'),
  length: (library, [a]) => (a.type.kind === 'scalar' ? 'fabsf(a)' : `sqrtf${dot(library, a, a)}`),
  modf: split('modff'),
  normalize: (library, [a]) => scaled(library, a, `rsqrtf${dot(library, a, a)}`).code,
  pack2x16float: () => 'ptx_packHalves(a.x, a.y)',
  reflect: (library, [a, b], result) =>
    binary(library, '-', a, scaled(library, b, `2.0f * ${dot(library, a, b)}`), result),
  refract: (library, [a, b], result) => {
    const refracted = binary(library, '-', scaled(library, a, 'c'), scaled(library, b, 'c * d + sqrtf(k)'), result);
    const terms = `const f32 d = ${dot(library, a, b)}, k = 1.0f - c * c * (1.0f - d * d);`;
    return `${terms} return k < 0.0f ? ${library.construct(result, [])} : ${refracted};`;
  },
  transpose: (library, [a], result) => {
    const transposed = { code: '', type: result };
    const column = (row: number): string =>
      library.construct(
        partOf(transposed, 0).type,
        times(countOf(a), (at) => partOf(partOf(a, at), row).code),
      );
    return library.construct(result, times(countOf(transposed), column));
  },
  unpack2x16float: () => 'vec2f pair; ptx_unpackHalves(a, pair.x, pair.y); return pair;',
};

function bodyOf(name: string): Body | undefined {
  if (name in ATOMICS) return (library, [a]) => ATOMICS[name].replace('TYPE*', library.nameOf(a.type));
  if (name in PACKS) {
    const [bits, toField] = PACKS[name];
    const field = (x: string, at: number): string => `(u32(${toField(x)}) & ${2 ** bits - 1}u) << ${bits * at}`;
    return (_, [a]) => partsOf(a).map(field).join(' | ');
  }
  if (name in UNPACKS) {
    const [bits, fromField] = UNPACKS[name];
    return (library, _, result) =>
      library.construct(
        result,
        times(32 / bits, (at) => fromField(`(a >> ${bits * at})`)),
      );
  }
  return WHOLE[name];
}

/** The kit's roundings to halves, which take a dozen operations in WGSL and one instruction here. */
const ROUNDINGS: ReadonlyMap<string, keyof typeof PTX> = new Map([
  ['stored_f16', 'packHalves'],
  ['stored_bf16', 'packBfloats'],
]);

/** The instruction that does the work of one of the kit's `FLOAT_FUNCTIONS`, if there is one. */
export function instructionFor(library: Library, name: string): Formula | undefined {
  const instruction = ROUNDINGS.get(name);
  if (!instruction) return undefined;
  library.include(PTX[instruction]);
  return (pair) => library.call(name, [pair], u32Type, () => `ptx_${instruction}(a.x, a.y)`);
}

/** The barriers, each of which orders both workgroup and storage memory within a block. */
const BARRIERS: readonly string[] = ['workgroupBarrier', 'storageBarrier'];

/** Whether `builtin` knows a name. */
export function isBuiltin(name: string): boolean {
  return name in COMPONENTWISE || bodyOf(name) !== undefined || isOrdered(name) || name === 'arrayLength';
}

/** Whether a builtin changes memory, or sees another thread's changes, so that its place among other calls matters. */
export function isOrdered(name: string): boolean {
  return name in ATOMICS || isBarrier(name);
}

/** Whether a builtin waits for the other threads of its workgroup. */
export function isBarrier(name: string): boolean {
  return BARRIERS.includes(name) || name === 'workgroupUniformLoad';
}

/** The scalar that an abstract argument becomes, where that is not the scalar of the result. */
export function parameterScalar(name: string, at: number): ScalarKind | undefined {
  if (name === 'extractBits' || name === 'insertBits') return at > Number(name === 'insertBits') ? 'u32' : undefined;
  if (name === 'ldexp') return at === 1 ? 'i32' : undefined;
  if (/^(unpack|dot4|pack4xU8)/.test(name)) return 'u32';
  if (name.startsWith('pack4xI8')) return 'i32';
  return /^(pack|frexp|modf)/.test(name) ? 'f32' : undefined;
}

/** A call of a builtin, with operands of the types that its overload takes. */
export function builtin(library: Library, name: string, operands: readonly Operand[], result: Type): string {
  if (BARRIERS.includes(name)) return '__syncthreads()';
  if (name === 'arrayLength') return `(${operands[0].code})->length`;
  if (name === 'workgroupUniformLoad') {
    library.include(UNIFORM_LOAD);
    return `wgsl_workgroupUniformLoad(${operands[0].code})`;
  }
  const withInstructions = (body: string): string => {
    for (const [instruction, code] of Object.entries(PTX))
      if (body.includes(`ptx_${instruction}`)) library.include(code);
    return body;
  };
  const whole = bodyOf(name);
  if (whole) return library.call(name, operands, result, (...each) => withInstructions(whole(library, each, result)));
  const body = COMPONENTWISE[name];
  const text = typeof body === 'string' ? body : (body[scalarOf(result) as ScalarKind] as string);
  return library.lift(name, operands, result, () => withInstructions(text));
}
