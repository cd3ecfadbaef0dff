import { integers } from '@wgops/testing';
import { describe, expect, test } from 'vitest';
import { DECLARATIONS, randomExpressions, VARIABLES } from './random-expressions.js';
import { hostRunner, shaderOf, webgpuRunner } from './runners.js';

const [onHost, onWebGpu] = [hostRunner(), await webgpuRunner()];
const THREADS = 64;
const SEEDS = Number(process.env.WGOPS_SEEDS ?? 6);

/** For each expression, which gives a vec4u, the words of all threads: on the host, and on WebGPU. */
async function evaluate(declarations, variables, expressions, input) {
  const results = '@group(0) @binding(2) var<storage, read_write> results: array<vec4u>;';
  const stores = expressions.map((expression, at) => `results[${at * THREADS} + id.x] = ${expression};`);
  const wgsl = shaderOf(`${declarations}\n${results}`, [variables, 'output[0] = 0;', ...stores].join('\n'), THREADS);
  const bindings = [input, new Uint32Array(1), new Uint32Array(4 * THREADS * expressions.length)];
  const outputs = [(await onHost(wgsl, bindings))[2], (await onWebGpu(wgsl, bindings))[2]];
  return expressions.map((_, at) => outputs.map((words) => words.slice(4 * THREADS * at, 4 * THREADS * (at + 1))));
}

const EDGES = [0, 0, 1, 2, 31, 32, 33, 255, -1, -1, -2, 2 ** 31, 2 ** 31, 2 ** 31 - 1, 2 ** 24 + 1];

test.for(Array.from({ length: SEEDS }, (_, seed) => seed))(
  'random expressions agree with WebGPU: seed %i',
  async (seed) => {
    const input = Uint32Array.of(...EDGES, ...integers(16, seed, 0, 2 ** 32 - 1));
    const expressions = randomExpressions(seed, 50);
    const results = await evaluate(DECLARATIONS, VARIABLES, expressions, input);
    for (const [at, [ours, theirs]] of results.entries()) expect([...ours], expressions[at]).toEqual([...theirs]);
    expect(new Set(results.flatMap(([ours]) => [...ours])).size).toBeGreaterThan(100);
  },
);

describe('floats', () => {
  const variables = `
    let all = vec4f(vec4(input[id.x], input[id.x + 64], input[id.x + 128], input[id.x + 192]) % 1000);
    let a = all / 526 - 0.95;
    let b = all.yzwx / 300 + 0.1;
    let c = a.wxzy;
    let m = mat4x4(a, b, c, a * b);
    let n = mat2x3f(a.x, a.y, a.z, b.x, b.y, 2);`;
  const input = Uint32Array.from(integers(4 * THREADS, 1, 0, 2 ** 32 - 1));

  /** WGSL allows the trigonometric functions an absolute error of 2^-11, and others inherit that. */
  async function expectClose(expressions) {
    const bits = expressions.map((expression) => `bitcast<vec4u>(vec4f(${expression}))`);
    for (const [at, results] of (await evaluate('', variables, bits, input)).entries()) {
      const [ours, theirs] = results.map((words) => new Float32Array(words.buffer));
      const errors = ours.map((value, i) => Math.abs(value - theirs[i]) / Math.max(1, Math.abs(theirs[i])));
      expect(Math.max(...errors), expressions[at]).toBeLessThan(2 ** -11);
    }
  }

  test('the numeric builtins agree with WebGPU', () =>
    expectClose([
      ...'acos asin asinh atan atanh cos cosh degrees exp exp2 radians sin sinh tan tanh'
        .split(' ')
        .map((f) => `${f}(a)`),
      ...'inverseSqrt log log2 sqrt length normalize'.split(' ').map((name) => `${name}(b)`),
      ...[
        'acosh(b + 1)',
        'atan2(a, c)',
        'pow(b, a)',
        'pow(b.x, 2)',
        'a / b',
        '(a * 9) % vec4(1, 2, -4, 8)',
        'length(a.x)',
      ],
      ...['smoothstep(a - 1, b, c)', 'distance(a, b)', 'distance(a.x, 1)', 'cross(a.xyz, b.xyz), 0', 'reflect(a, b)'],
      ...['refract(normalize(a), normalize(b), b.x)', 'faceForward(a, b, c)', 'frexp(b).fract', 'frexp(b).exp'],
      ...['frexp(b.x).fract', 'modf(b.x).whole', 'quantizeToF16(a)', 'ldexp(a.x, 3)'],
    ]));

  test('matrices agree with WebGPU', () =>
    expectClose([
      ...['m * a', 'a * m', '(m * transpose(m))[id.x % 4]', '(m + m * 2 - 0.5 * m)[1]', 'determinant(m)'],
      ...['n * a.xy, 0', 'a.xyz * n, 0, 0', '(transpose(n) * n)[1], 0, 0', '(n * transpose(n))[2], 0'],
      ...[
        'determinant(mat3x3(a.xyz, b.xyz, c.xyz))',
        'm[id.x % 4][id.x / 4 % 4]',
        'mat4x4f(m)[3] + mat4x4f()[id.x % 4]',
      ],
      '(mat2x2(1, 2, 3, 4) * mat2x2(0.5, 1, 2, 3))[1] * a.xy, 0, 0',
    ]));

  test('packing agrees with WebGPU', () =>
    expectClose([
      ...['4x8snorm', '4x8unorm'].flatMap((form) => [
        `unpack${form}(input[id.x])`,
        `unpack${form}(pack${form}(a * 1.2))`,
      ]),
      ...['2x16snorm', '2x16unorm'].map((form) => `unpack${form}(input[id.x]), unpack${form}(pack${form}(a.xy * 1.2))`),
      'unpack2x16float(input[id.x] & 0xbfffbfff), unpack2x16float(pack2x16float(b.xy))',
    ]));
});

test('constants have the values that WebGPU gives them', async () => {
  const declarations = `
    const third = 1.0 / 3;
    const large = 1 << 40;
    const bits = bitcast<u32>(1.5f);
    const ones: vec2u = countOneBits(vec2(7u, bits));
    alias Count = u32;
    const_assert large > 5;`;
  const floats = [
    ...[
      'third',
      'third * 3',
      '7 / 2',
      '7 / 2.0',
      '0.1 + 0.2',
      '0.1f + 0.2f',
      '16777217',
      '7.038531e-26',
      '3.4028234e38',
    ],
    ...[
      '0x1p-75',
      '0x1.8p1f',
      '0X.8P+3',
      '0x1.f',
      '0xfp0',
      '1e-3f',
      '-7.5 % 2',
      'round(2.5)',
      'large',
      '1e30 * 1e30 / 1e50',
    ],
  ];
  const words = [
    ...[
      'large >> 20',
      '0xffffffff',
      '0x1f',
      'i32(-2147483648)',
      'i32(-7 / 2)',
      'i32(-7 % 2)',
      'bits',
      'ones.y',
      'bitcast<u32>(0x80000000)',
    ],
    ...[
      'i32(3e9f)',
      'u32(-1i)',
      'Count(2.9)',
      'vec4(1, 2, 3, 4).wz.x',
      'array(4, 5, 6)[2]',
      'max(1, 2u)',
      'true && 1 * 2 < 3',
    ],
    ...['2 + 3 * 4 - 5', 'thread * 0 + (1 << 31) / 2', 'select(1, 4000000000, true)', 'dot(vec2(1, 2), vec2(3, 4))'],
  ];
  const expressions = [...floats.map((x) => `bitcast<u32>(f32(${x}))`), ...words].map((x) => `vec4u(u32(${x}))`);
  const results = await evaluate(declarations, '', expressions, new Uint32Array(1));
  for (const [at, [ours, theirs]] of results.entries()) expect(ours[0], expressions[at]).toBe(theirs[0]);
});
