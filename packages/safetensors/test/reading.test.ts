import {
  closeSync,
  cpSync,
  mkdirSync,
  openSync,
  readFileSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import { join } from 'node:path';
import { contextForTests, temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readSafetensors } from '../src/index.js';
import { openSafetensors } from '../src/node/index.js';
import { expected, fileOf, fixture, valuesOf } from './files.js';

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('default-limits') };
const { cpu } = contexts;
const folder = temporaryFolder();
const native = readFileSync(fixture('native.safetensors'));

async function open(path) {
  const checkpoint = await openSafetensors(path);
  onTestFinished(checkpoint.close);
  return checkpoint;
}

const NAMES = ['f32', 'f16', 'bf16', 'i32', 'u32', 'bool', 'scalar', 'empty', '__proto__', 'gewicht/ä "名"'];
const NATIVE_VALUES = new Map(NAMES.map((name) => [name, expected(name)]));
const valueMap = async (opening, context = cpu) => new Map(Object.entries(await valuesOf(opening, context)));

describe("the reference library's files", () => {
  test.each(Object.keys(contexts))('load on %s', async (name) => {
    expect(await valueMap(openSafetensors(fixture('native.safetensors')), contexts[name])).toEqual(NATIVE_VALUES);
  });

  test.each([
    ['a folder of shards', () => openSafetensors(fixture('sharded'))],
    ['an index', () => openSafetensors(fixture('sharded/model.safetensors.index.json'))],
    ['the name of the file that was sharded', () => openSafetensors(fixture('sharded/model.safetensors'))],
    ['a Blob', () => readSafetensors(new Blob([native]))],
    ['an ArrayBuffer', () => readSafetensors(new Uint8Array(native).buffer)],
    ['a Buffer at an odd offset', () => readSafetensors(Buffer.concat([Buffer.of(0), native]).subarray(1))],
  ])('load from %s', async (_, opening) => {
    const file = await opening();
    expect(file.metadata).toEqual({ format: 'pt' });
    expect(await valueMap(file)).toEqual(NATIVE_VALUES);
  });

  test("load through the links of Hugging Face's cache", async () => {
    mkdirSync(join(folder, 'snapshot'));
    for (const name of [
      'model.safetensors.index.json',
      ...[1, 2, 3].map((n) => `model-0000${n}-of-00003.safetensors`),
    ]) {
      symlinkSync(fixture(`sharded/${name}`), join(folder, 'snapshot', name));
    }
    expect(await valueMap(openSafetensors(join(folder, 'snapshot')))).toEqual(NATIVE_VALUES);
  });

  test('list their shapes and dtypes', async () => {
    const { entries } = await open(fixture('native.safetensors'));
    expect(entries.get('bf16')).toEqual({ dtype: 'bf16', shape: [1, 9], storedAs: 'BF16' });
    expect([entries.get('scalar').shape, entries.get('empty').shape]).toEqual([[], [2, 0, 3]]);
  });
});

describe('dtypes', () => {
  test('floats convert as in PyTorch', async () => {
    const file = await open(fixture('native.safetensors'));
    for (const dtype of ['f32', 'f16', 'bf16']) {
      const all = await file.loadAll(cpu, { dtype });
      expect([all.f32.dtype, all.f16.dtype, all.i32.dtype, all.bool.dtype]).toEqual([dtype, dtype, 'i32', 'bool']);
      for (const name of ['f32', 'f16', 'bf16'])
        expect([...(await all[name].read())]).toEqual(expected(`${name} as ${dtype}`));
    }
  });

  const OWN = {
    i8: 'i32',
    i16: 'i32',
    i64: 'i32',
    u8: 'u32',
    u16: 'u32',
    u64: 'u32',
    f64: 'f32',
    e4m3: 'bf16',
    e5m2: 'bf16',
    e8m0: 'bf16',
  };
  test.each(Object.entries(OWN))('%s loads exactly, as %s', async (name, dtype) => {
    const file = await open(fixture('foreign.safetensors'));
    const tensor = await file.load(cpu, name);
    expect([tensor.dtype, file.entries.get(name).dtype]).toEqual([dtype, dtype]);
    expect([...(await tensor.read())]).toEqual(expected(name));
  });

  test.each(['F8_E4M3FNUZ', 'F8_E5M2FNUZ'])('every code of %s loads exactly', async (dtype) => {
    const codes = Uint8Array.from({ length: 256 }, (_, code) => code);
    const bytes = fileOf({ x: { dtype, shape: [256], data_offsets: [0, 256] } }, codes);
    expect(await valuesOf(readSafetensors(bytes), cpu)).toEqual({ x: expected(dtype) });
  });

  test('a value that would change is an error, unless it is a float that was asked for', async () => {
    const file = await open(fixture('foreign.safetensors'));
    const refusal = (message) => wgopsError('INVALID_DTYPE', message);
    await expect(file.load(cpu, 'wide')).rejects.toEqual(
      refusal(/"wide" \(I64\) in .*foreign.*data\[1\].*1099511627776/),
    );
    await expect(file.load(cpu, 'precise')).rejects.toEqual(refusal(/"precise".*0\.1, is not exact.*dtype: 'f32'/));
    await expect(file.load(cpu, 'precise', { dtype: 'i32' })).rejects.toEqual(refusal(/got 0\.1/));
    await expect(file.load(cpu, 'i8', { dtype: 'u32' })).rejects.toEqual(refusal(/got -128/));
    await expect(file.load(cpu, 'complex', { dtype: 'f32' })).rejects.toEqual(
      refusal(/"complex" \(C64\).*cannot read/),
    );
    expect([...(await (await file.load(cpu, 'wide', { dtype: 'f32' })).read())]).toEqual([1, 2 ** 40]);
    expect([...(await (await file.load(cpu, 'precise', { dtype: 'f32' })).read())]).toEqual([1, Math.fround(0.1)]);
  });

  test('an unknown dtype spoils only its tensor, and an unaligned one loads', async () => {
    const header = {
      __metadata__: null,
      future: { dtype: 'constructor', shape: [8], data_offsets: [0, 3] },
      x: { dtype: 'F32', shape: [1], data_offsets: [3, 7] },
    };
    const file = await readSafetensors(fileOf(header, Uint8Array.of(1, 2, 3, 0, 0, 0xc0, 0x3f)));
    expect(file.entries.get('future')).toEqual({ dtype: undefined, shape: [8], storedAs: 'constructor' });
    expect([...(await (await file.load(cpu, 'x')).read())]).toEqual([1.5]);
    await expect(file.load(cpu, 'future')).rejects.toEqual(wgopsError('INVALID_DTYPE', /"future"/));
  });

  test('loadAll frees what it had loaded when a tensor fails', async () => {
    const header = {
      good: { dtype: 'F32', shape: [1], data_offsets: [0, 4] },
      bad: { dtype: 'U64', shape: [1], data_offsets: [4, 12] },
    };
    const file = await readSafetensors(fileOf(header, new Uint8Array(12).fill(1)));
    const { liveBytes } = cpu.memory();
    await expect(file.loadAll(cpu)).rejects.toEqual(wgopsError('INVALID_DTYPE', /^loadAll: "bad"/));
    expect(cpu.memory().liveBytes).toBeLessThanOrEqual(liveBytes);
  });
});

test('a file may pass 4 GiB, and a tensor too large for the device is refused unread', async () => {
  const gap = 5 * 2 ** 30;
  const start = fileOf({
    gap: { dtype: 'F32', shape: [gap / 4], data_offsets: [0, gap] },
    last: { dtype: 'I32', shape: [2], data_offsets: [gap, gap + 8] },
  });
  const path = join(folder, 'sparse.safetensors');
  writeFileSync(path, start);
  const descriptor = openSync(path, 'r+');
  writeSync(descriptor, Int32Array.of(7, -9), 0, 8, start.length + gap);
  closeSync(descriptor);
  const file = await open(path);
  expect([...(await (await file.load(cpu, 'last')).read())]).toEqual([7, -9]);
  await expect(file.loadAll(cpu)).rejects.toEqual(wgopsError('TOO_LARGE', /"gap" \(F32\) in .*sparse/));
});

describe('an open file', () => {
  test('finishes its loads before it closes, and then refuses more', async () => {
    const file = await openSafetensors(fixture('sharded'));
    const loading = file.loadAll(cpu);
    await file.close();
    expect(Object.keys(await loading).sort()).toEqual(NAMES.toSorted());
    await expect(file.load(cpu, 'f32')).rejects.toEqual(wgopsError('DISPOSED', /has been closed/));
    await file.close();
  });

  test('notices that it was truncated', async () => {
    const path = join(folder, 'shrinking.safetensors');
    cpSync(fixture('native.safetensors'), path);
    const file = await open(path);
    truncateSync(path, native.length - 1);
    await expect(file.load(cpu, 'bool')).rejects.toEqual(wgopsError('INVALID_FORMAT', /shrinking.*truncated since/));
  });

  test('refuses bad arguments', async () => {
    const file = await readSafetensors(native);
    await expect(file.load(cpu, 'toString')).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /no tensor "toString"/));
    await expect(file.load('f32')).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /context/));
    await expect(file.load(cpu, 'f32', { dtype: 'F32' })).rejects.toEqual(wgopsError('INVALID_DTYPE'));
    await expect(file.loadAll(cpu, { dtype: 'i32' })).rejects.toEqual(wgopsError('INVALID_DTYPE'));
    await expect(file.loadAll(cpu, { type: 'f32' })).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /"type"/));
    await expect(readSafetensors('model.safetensors')).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /a Blob/));
  });
});
