import { wgopsError } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { translate } from '../../src/translate/index.js';

/** The declarations are on line 1, and the statements on line 4. */
function translating(declarations, statements, parameters = '', size = '64') {
  const wgsl = `${declarations}
    @group(0) @binding(9) var<storage> input: array<u32>;
    @compute @workgroup_size(${size}) fn main(${parameters}) {
      let x = input[0]; ${statements}
    }`;
  return () => translate(wgsl, 'mine');
}

const refusal = (code, line, text) =>
  wgopsError(code, new RegExp(`mine, line ${line}: .*${text.replace(/[()[\]+*]/g, '\\$&')}`));

test.for([
  ['the extension f16', 1, 'enable f16;', ''],
  ['the extension subgroups', 1, 'enable subgroups;', ''],
  ['override', 1, 'override scale: f32 = 1;', ''],
  ['texture_2d<f32>', 1, '@group(0) @binding(0) var image: texture_2d<f32>;', ''],
  ['sampler', 1, '@group(0) @binding(0) var picker: sampler;', ''],
  ['@group other than 0', 1, '@group(1) @binding(0) var<storage> more: array<u32>;', ''],
  ['a storage binding that is not an array', 1, '@group(0) @binding(0) var<storage> one: u32;', ''],
  [
    'an array whose length',
    1,
    'struct Rest { all: array<u32> } @group(0) @binding(0) var<storage> rest: array<Rest>;',
    '',
  ],
  ['an array whose length', 4, '', 'var list: array<u32, countOneBits(7)>;'],
  ['exactly one @compute', 3, '@compute @workgroup_size(1) fn other() {}', ''],
  ['49168 bytes of workgroup memory', 3, 'var<workgroup> tile: array<u32, 12289>;', 'tile[0] = x;'],
  ['f16', 4, '', 'let y = 1.5h;'],
  ['f16', 4, '', 'let y = vec2h(f16(x));'],
  ['subgroupAdd', 4, '', 'let y = subgroupAdd(x);'],
  ['dpdx', 4, '', 'let y = dpdx(f32(x));'],
  ['discard', 4, '', 'discard;'],
])('what has no translation is refused by name and line: %s', ([name, line, declarations, statements]) => {
  expect(translating(declarations, statements)).toThrow(refusal('NO_KERNEL', line, name));
});

test('so are other inputs and other shapes of workgroup', () => {
  const lane = '@builtin(subgroup_invocation_id) lane: u32';
  expect(translating('', '', lane)).toThrow(refusal('NO_KERNEL', 3, '@builtin(subgroup_invocation_id)'));
  for (const size of ['8, 8', '2048']) {
    expect(translating('', '', '', size)).toThrow(refusal('NO_KERNEL', 3, '@workgroup_size'));
  }
});

test.for([
  ['Expected', 4, '', 'let y = ;'],
  ['missing is not declared', 4, '', 'let y = missing;'],
  ['there is no u32 + f32', 4, '', 'let y = x + 1f;'],
  ['there is no vec2<u32> + vec3<u32>', 4, '', 'let y = vec2(x) + vec3(x);'],
  ['there is no f32 & f32', 4, '', 'let y = f32(x) & 1f;'],
  ['there is no u32 * abstract-float', 4, '', 'let y = x * 0.5;'],
  ['there is no ! of this u32', 4, '', 'let y = !x;'],
  ['there is no exp(u32)', 4, '', 'let y = exp(x);'],
  ['there is no vec3u(u32, u32)', 4, '', 'let y = vec3u(x, x);'],
  ['there is no twice(u32, u32)', 4, 'fn twice(a: u32) -> u32 { return 2 * a; }', 'let y = twice(x, x);'],
  ['expected f32, got u32', 4, '', 'let y: f32 = x;'],
  ['expected bool, got u32', 4, '', 'if (x) {}'],
  ['abstract-int cannot be a u32', 4, '', 'let y = x + -1;'],
  ['has no .z', 4, '', 'let y = vec2(x).z;'],
  ['the index 2 is out of range', 4, '', 'let y = array(x, x)[2];'],
  ['an index must be an integer', 4, '', 'let y = input[1.5];'],
  ['cannot be assigned to', 4, '', 'input[0] = x;'],
  ['cannot be assigned to', 4, '', 'x++;'],
  ['depends on itself', 1, 'fn again() { again(); }', 'again();'],
  ['depends on itself', 1, 'const a = b; const b = a;', 'let y = a;'],
  ['some must return a value', 1, 'fn some(a: u32) -> u32 { if (a > 1) { return a; } }', 'let y = some(x);'],
  ['the assertion fails', 1, 'const_assert 1 > 2;', ''],
  ['@if is not WGSL', 4, '', '@if(false) { return; }'],
])('what is not valid WGSL is a device error, as on WebGPU: %s', ([problem, line, declarations, statements]) => {
  expect(translating(declarations, statements)).toThrow(refusal('DEVICE_ERROR', line, problem));
});

test('an error shows its line', () => {
  expect(translating('', 'discard;')).toThrow(/\n {2}let x = input\[0\]; discard;$/);
});
