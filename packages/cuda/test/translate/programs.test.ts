import { FLOAT_FUNCTIONS } from '@wgops/core/kernel';
import { integers } from '@wgops/testing';
import { describe, expect, test } from 'vitest';
import { translate } from '../../src/translate/index.js';
import { compileFor, hasNvrtc } from '../host/nvrtc.js';
import { hostRunner, shaderOf, webgpuRunner } from './runners.js';

const [onHost, onWebGpu] = [hostRunner(), await webgpuRunner()];
const WORDS = 32;
const EMIT = `
  var<private> cursor: u32;
  fn emit(word: u32) { output[cursor] = word; cursor++; }`;

/** Declarations and a body, which has the random word `x`, and calls `emit` for each result. */
const PROGRAMS = {
  'every form of loop': [
    '',
    `var sum = 0u;
    for (var i = 0u; i < x % 9; i++) { if (i == 2) { continue; } if i == 7 { break; } sum += i; }
    emit(sum);
    var j = i32(x % 5);
    for (; j > -3; j -= 2) { sum = sum * 3 + u32(j); }
    for (sum++; ; emit(sum)) { sum /= 40; if (sum == 0) { break; } }
    while j < 4 { j++; }
    emit(u32(j));
    var k = 0u;
    loop {
      let step = k % 2 + 1;
      switch (k + x) % 4 { case 0: { continue; } case 1: { break; } default: { sum += 100; } }
      for (var i = 0; i < 2; i++) { if (i == 0) { continue; } sum++; }
      var late = k;
      sum += late;
      continuing {
        let next = k + step;
        loop { sum += 7; continuing { break if sum % 3 == 0; } }
        k = next;
        break if k > x % 11;
      }
    }
    emit(sum); emit(k);`,
  ],
  'branches, and switches of both signs': [
    `const TWO = 2;
    fn parity(n: u32) -> u32 { switch n % 2 { case 0 { if n > 9 { return 1; } else { return 2; } } default { loop { return 3; } } } }
    fn kind(n: i32) -> u32 { switch n { case -1, TWO { return 5; } case 0, default { } } return 9; }`,
    `emit(kind(i32(x % 5) - 2)); emit(parity(x));
    switch (x % 4) { case 1u, 2: { emit(1); } default: { emit(2); } case 3: { } }
    if (x % 3 == 0) { emit(3); } else if (x % 3 == 1) { emit(4); } else { emit(5); return; }
    emit(6);`,
  ],
  'private variables': [
    'struct Mixed { a: array<vec3u, 2>, b: bool } var<private> mixed: Mixed; var<private> three = vec2(3u, 4);',
    'three.x += x; emit(three.x); emit(mixed.a[x % 2].z + u32(mixed.b) + three.y);',
  ],
  'names that hide others, or that mean something in C++': [
    `struct float4 { int: u32, int_: u32, array: u32, größe: u32 }
    const NAN = 3u;
    var<workgroup> threadIdx: array<u32, 64>;
    var<private> blockIdx: u32;
    fn min(double: u32, float: u32) -> u32 { return double + float; }
    fn wgsl_divide(Shader: u32) -> u32 { return Shader / (Shader % 3); }
    fn first(float4: float4) -> u32 { const NAN = NAN + 1; var array: array<u32, NAN>; return float4.int + array[3] + NAN; }
    fn fmaxf(half: f32) -> f32 { return max(half, 2); }`,
    `let y = x; { let x = x + 1; { var x = x * 2; let x_2 = x; x += y; emit(x + x_2); } emit(x); }
    let int = float4(x, 2, 3, 4); let INFINITY = int.int + int.int_ * int.array + int.größe;
    threadIdx[thread] = INFINITY; blockIdx = NAN;
    emit(min(threadIdx[thread], blockIdx)); emit(wgsl_divide(x)); emit(u32(fmaxf(1))); emit(first(int));
    for (var x = x % 3; x < 4; x++) { let x = x * 2; emit(x); }
    { let f32 = 5u; let vec4f = f32 + 1; let operand = vec4f; let emit = operand; blockIdx = emit; }
    // A comment that ends in a backslash \\
    emit(blockIdx); /* and one /* in */ another */`,
  ],
  'the order of evaluation': [
    `var<private> n: u32;
    var<private> list: array<u32, 4>;
    var<private> grid: array<vec4u, 4>;
    fn next() -> u32 { n++; return n; }
    fn peek() -> u32 { return n; }
    fn three(a: u32, b: u32, c: u32) -> u32 { return a * 100 + b * 10 + c; }
    fn add(p: ptr<function, u32>) -> u32 { *p += 5; return *p; }`,
    `emit(three(n, next(), peek())); emit(n - next() * n); emit(select(next(), next(), x % 2 == 0) + n);
    emit(u32(x % 2 == 0 && next() > 0) + n); emit(u32(x % 3 == 0 || next() > 0) + n);
    list[next() % 4] = next(); list[n % 4] += next(); list[next() % 4] *= 3; list[next() % 4]++; n += next();
    emit(three(list[0], list[1], list[2]) + list[3] + n);
    grid[next() % 4][next() % 4] = next(); grid[n % 4][next() % 4] -= next();
    emit(grid[n % 4][next() % 4]); emit(dot(grid[0] + grid[1] * 2 + grid[2] * 3 + grid[3] * 5, vec4(1u, 7, 11, 13)));
    var local = x; emit(local / 2 - add(&local) * local); local -= add(&local); emit(local);
    emit(vec4(next(), 20, 30, 40)[n % 4]); emit(list[n % 2 + next() % 2]); emit(array(next(), 50)[n % 2]);
    _ = next(); next(); while (next() < n + 1 && n < 70) { } emit(n);`,
  ],
  pointers: [
    `struct Cell { v: vec3u, list: array<u32, 3> }
    var<workgroup> cells: array<Cell, 64>;
    var<private> own: Cell;
    fn fill(cell: ptr<function, Cell>, n: u32) { (*cell).v = vec3(n); cell.list[n % 3] = 8; cell.v[n % 3] /= 2; }
    fn bump(cell: ptr<workgroup, Cell>, n: u32) { cell.v[n % 3] += n; (*cell).list[1]--; }
    fn copy(to: ptr<private, Cell>, cell: Cell) { *to = cell; }
    fn last(words: ptr<storage, array<u32>>) -> u32 { return words[arrayLength(words) - 1]; }
    fn mark(word: ptr<storage, u32, read_write>) { *word = 77; }`,
    `var cell: Cell; fill(&cell, x); let snapshot = cell; let p = &cell.list; var at = 0; let q = &p[at]; at++; *q += 4;
    cells[thread] = cell; bump(&cells[thread], x); copy(&own, cells[thread]);
    emit(own.v.x); emit(own.v.y); emit(own.v[2]); emit(own.list[0]); emit(own.list[1]); emit(snapshot.list[0]);
    emit(last(&input)); mark(&output[cursor]);`,
  ],
  'compound assignments': [
    '',
    `var u = x; var i = i32(x); var v = vec3i(i, 5, -9); var f = vec2f(f32(x % 9), 2); var b = x % 2 == 0;
    u -= x / 2 - 3; u *= x + 1; u /= x % 3; u %= x / 9 + 1; u <<= x; u >>= 1; u &= x | 6; u |= 1; u ^= x ^ 9; emit(u);
    i += 0x7fffffff; i *= i - 1; i >>= x; i--; i /= -1; emit(u32(i));
    v *= i; v -= v.zxy - 1; v[x % 3]++; v <<= vec3(x); v.g %= 7; emit(u32(v.x + v.y + v.z));
    f *= f.y + 1; f -= 1; f.x /= 2 * 2; emit(u32(f.x * 4 + 10 * f.y));
    b |= u % 3 == 0; b &= !b || x > 9; emit(u32(b));
    var m = mat2x2f(1, 2, 3, f.y); m *= m; m[1][x % 2] += 1; m[x % 2] *= 2; emit(u32(determinant(m) + 5000));`,
  ],
  'workgroup memory, barriers and atomics': [
    `struct Totals { sum: atomic<u32>, least: atomic<i32>, bits: array<atomic<u32>, 3> }
    var<workgroup> totals: Totals;
    var<workgroup> words: array<u32, 65>;
    var<workgroup> flag: bool;
    var<workgroup> owns: array<atomic<i32>, 64>;`,
    `emit(words[64 - thread] + u32(flag));
    workgroupBarrier();
    words[thread] = x; if (thread == 9) { flag = true; }
    atomicAdd(&totals.sum, x); atomicSub(&totals.sum, 3); atomicMin(&totals.least, i32(x));
    atomicOr(&totals.bits[0], 1u << (x % 20)); atomicXor(&totals.bits[1], x); atomicMax(&totals.bits[2], x);
    emit(u32(workgroupUniformLoad(&flag))); emit(words[63 - thread]);
    emit(atomicLoad(&totals.sum)); emit(u32(atomicLoad(&totals.least)));
    for (var i = 0; i < 3; i++) { emit(atomicLoad(&totals.bits[i])); }
    let own = &owns[thread]; atomicStore(own, -5); emit(u32(atomicAnd(own, 0xff))); emit(u32(atomicExchange(own, 4)));
    emit(u32(atomicCompareExchangeWeak(own, 3, 8).exchanged)); emit(u32(atomicCompareExchangeWeak(own, 3, 8).old_value));
    storageBarrier();
    emit(output[(id.x ^ 1) * ${WORDS} + 2]);`,
  ],
};

test.for(Object.entries(PROGRAMS))('as on WebGPU: %s', async ([, [declarations, main]]) => {
  const wgsl = shaderOf(`${EMIT}\n${declarations}`, `cursor = id.x * ${WORDS};\nlet x = input[id.x];\n${main}`);
  const bindings = [Uint32Array.from(integers(192, 0, 0, 2 ** 32 - 1)), new Uint32Array(192 * WORDS)];
  const [[, ours], [, theirs]] = [await onHost(wgsl, bindings, 3), await onWebGpu(wgsl, bindings, 3)];
  expect([...ours]).toEqual([...theirs]);
  expect(theirs.some(Boolean)).toBe(true);
});

test('structs, vec3s and matrices in a binding are where WebGPU has them', async () => {
  const wgsl = `
    struct Inner { a: u32, b: vec2u }
    struct Outer { a: u32, b: vec3u, c: u32, @size(12) d: u32, @align(32) e: Inner, f: array<vec3u, 2>, g: mat3x3f, h: u32 }
    @group(0) @binding(0) var<storage> outers: array<Outer>;
    @group(0) @binding(2) var<storage, read_write> output: array<vec3u>;
    @group(0) @binding(1) var<storage> triples: array<vec3u>;
    @compute @workgroup_size(1) fn main() {
      let o = outers[1];
      output[0] = vec3(o.a, o.b.z, o.c);
      output[1] = vec3(o.d, o.e.a, o.e.b.y);
      output[2] = vec3(o.f[1].y, bitcast<u32>(o.g[2].y), o.h);
      output[3] = vec3(arrayLength(&outers), arrayLength(&triples), triples[2].x);
    }`;
  const counting = Uint32Array.from({ length: 128 }, (_, at) => 0x3f800000 + at);
  const bindings = [counting, counting, new Uint32Array(16).fill(7)];
  expect((await onHost(wgsl, bindings))[2]).toEqual((await onWebGpu(wgsl, bindings))[2]);
});

// WGSL says so, but Dawn on lavapipe keeps the array's elements from the last iteration.
test('a variable in a loop starts at zero each time', async () => {
  const main = `let at = input[0];
    for (var i = 0u; i < 3; i++) { var n: u32; var list: array<u32, 3>; n += i; list[at] += n + 1; output[i] = list[at]; }`;
  const [, output] = await onHost(shaderOf('', main, 1), [Uint32Array.of(1), new Uint32Array(3)]);
  expect([...output]).toEqual([1, 2, 3]);
});

// WebGPU may clamp, or drop the access. These are the translator's own promises.
describe('an index out of range', () => {
  test('goes to the last element, of any array or vector', async () => {
    const main = `let far = input[0]; let negative = i32(input[1]);
      var list = array(1u, 2, 3); var v = vec3(4u, 5, 6); wide[1] = vec2(7, 8);
      list[far] += 10; v[negative] += 10; wide[far][far] += 10;
      output[0] = list[2] + list[negative]; output[1] = v.z + v[far]; output[2] = wide[1].y; output[far] = input[negative];`;
    const wgsl = shaderOf('var<workgroup> wide: array<vec2u, 2>;', main, 1);
    const [, output] = await onHost(wgsl, [Uint32Array.of(2 ** 31 + 5, -1, 99), new Uint32Array(5)]);
    expect([...output]).toEqual([26, 32, 18, 0, 99]);
  });

  test('stays within the 16 bytes of an empty binding, even if an element is larger', async () => {
    const declarations = '@group(0) @binding(2) var<storage> large: array<array<u32, 100000>>;';
    const main =
      'output[0] = arrayLength(&input) + arrayLength(&large); output[1] = input[9]; output[2] = large[5][99999];';
    const bindings = [new Uint32Array(0), new Uint32Array(3).fill(1), new Uint32Array(0)];
    // The host's blocks start with every bit set.
    expect([...(await onHost(shaderOf(declarations, main, 1), bindings))[1]]).toEqual([0, 2 ** 32 - 1, 0]);
  });
});

test('a NaN converts to 0, and halves round to even and overflow to infinity', async () => {
  const main = `let x = bitcast<f32>(input[thread]);
    output[3 * thread] = u32(x); output[3 * thread + 1] = u32(i32(x)); output[3 * thread + 2] = pack2x16float(vec2(0, x));`;
  const input = new Uint32Array(Float32Array.of(Number.NaN, -Infinity, 65520, 2049, 2051).buffer);
  const [, output] = await onHost(shaderOf('', main, 5), [input, new Uint32Array(15)]);
  const expected = [0, 0, 0x7fff, 0, 2 ** 31, 0xfc00, 65520, 65520, 0x7c00, 2049, 2049, 0x6800, 2051, 2051, 0x6802];
  expect([...output].map((word, at) => (at % 3 === 2 ? word >>> 16 : word))).toEqual(expected);
});

test("the kit's roundings to halves become instructions, and a namesake of the shader's own does not", async () => {
  const main = `let pair = bitcast<vec2f>(vec2(input[2 * thread], input[2 * thread + 1]));
    output[2 * thread] = stored_f16(pair); output[2 * thread + 1] = stored_bf16(pair);`;
  const kit = shaderOf(`struct Params { groups: u32 } var<private> params: Params; ${FLOAT_FUNCTIONS}`, main, 3);
  const values = Float32Array.of(2049, -2051, 257, -259, 3 * 2 ** -25, 3.4e38);
  const bindings = [new Uint32Array(values.buffer), new Uint32Array(6)];
  expect(translate(kit, 'kit').code).not.toMatch(/packsToEven|pack_bf16/);
  expect((await onHost(kit, bindings))[1]).toEqual((await onWebGpu(kit, bindings))[1]);
  const own = 'fn stored_f16(pair: vec2f) -> u32 { return 1; } fn stored_bf16(pair: vec2f) -> u32 { return 2; }';
  expect([...(await onHost(shaderOf(own, main, 3), bindings))[1]]).toEqual([1, 2, 1, 2, 1, 2]);
});

test('the host reports a barrier that only some threads reach', async () => {
  const wgsl = shaderOf('', 'if (thread > 3) { return; } workgroupBarrier();');
  await expect(onHost(wgsl, [new Uint32Array(1), new Uint32Array(1)])).rejects.toThrow('diverges at a barrier');
});

test.runIf(hasNvrtc)('a tile of accumulators stays in registers, also through a call', () => {
  const declarations = `var<private> sums: array<vec4f, 24>;
    fn add(at: u32, x: f32) { sums[at][at % 4] += tanh(x) * atan(x + sums[at].y) + asinh(x) * pow(x, sums[at].z); }`;
  const main = `for (var step = 0u; step < input[0]; step++) {
      for (var row = 0u; row < 6; row++) { for (var i = 0u; i < 4; i++) { let at = 4 * row + i; add(at, f32(input[step + at])); } }
    }
    for (var at = 0u; at < 24; at++) { output[at] = u32(length(sums[at])); }`;
  expect(compileFor('sm_90', shaderOf(declarations, main), 'tile').localBytes).toBe(0);
});

test("a translation keeps the shader's names and comments, and says what a launch needs", () => {
  const declarations = 'var<workgroup> tile: array<vec3f, 10>; var<workgroup> total: u32; var<workgroup> unused: u32;';
  const main = '// Each thread has a row.\nlet rowStart = thread * 0x10u + 1;\ntotal = rowStart; tile[0].x = 0.1;';
  const { code, ...rest } = translate(shaderOf(declarations, main, 96), 'rows.sum {"wide":true}');
  expect(rest).toEqual({ entry: 'wgops_rows_sum_kernel', threads: 96, sharedBytes: 176 });
  expect(code).toContain('// Each thread has a row.\n    const u32 rowStart = thread * 0x10u + 1u;');
  expect(code).toContain('tile[0].x = 0.1f;');
});
