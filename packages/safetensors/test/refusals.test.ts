import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { contextForTests, temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readSafetensors } from '../src/index.js';
import { openSafetensors } from '../src/node/index.js';
import { fileOf, fixture } from './files.js';

const cpu = await contextForTests('cpu');
const root = temporaryFolder();
const native = readFileSync(fixture('native.safetensors'));
const f32 = (start, end, shape = [(end - start) / 4]) => ({ dtype: 'F32', shape, data_offsets: [start, end] });
const LFS_POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'0'.repeat(64)}\nsize 988097824\n`;

describe('a file', () => {
  test.each([
    ['nothing', '', /is empty/],
    ['a Git LFS pointer', LFS_POINTER, /Git LFS pointer.*git lfs pull/],
    ['an error page', '\n<!DOCTYPE html><title>401</title>', /HTML/],
    ["a server's message", 'Entry not found', /text that starts "Entry not found"/],
    ["torch.save's archive", readFileSync(fixture('zip.bin')), /ZIP archive of a pickle/],
    ["torch.save's older form", readFileSync(fixture('pickle.bin')), /it is a pickle/],
    ['a compressed file', gzipSync(native), /gzip/],
    ['only zeros', Buffer.alloc(100), /header would have 0 bytes/],
    ['a cut in the header', native.subarray(0, 100), /truncated: it has 100 bytes, and its header/],
    ['a cut in the data', native.subarray(0, -1), /truncated: it has 758 bytes, and its tensors need 759/],
    ['bytes to spare', fileOf({ a: f32(0, 4) }, 6), /2 bytes after "a"/],
    ['an overlap', fileOf({ a: f32(0, 8), b: f32(4, 12) }, 12), /"b" overlaps "a"/],
    ['a hole', fileOf({ a: f32(0, 4), b: f32(8, 12) }, 12), /hole of 4 bytes before "b"/],
    ['a wrong size', fileOf({ a: f32(0, 8, [3]) }, 8), /"a" must be 12 bytes apart for F32\[3\], got \[0, 8\]/],
    ['a vast tensor', fileOf({ a: f32(0, 2 ** 50) }, 8), /truncated/],
    ['offsets in reverse', fileOf({ a: f32(4, 0, [1]) }, 4), /data_offsets of "a"/],
    ['a negative length', fileOf({ a: f32(0, 4, [-1, -1]) }, 4), /shape of "a"/],
    ['an entry without a dtype', fileOf({ a: { shape: [] } }), /dtype of "a"/],
    ['a null entry', fileOf({ a: null }), /entry of "a"/],
    ['a number in the metadata', fileOf({ __metadata__: { step: 3 } }), /"step" in its metadata must be a string/],
    ['a list for a header', fileOf([1]), /for a header/],
    ['broken JSON', fileOf('{"a":'), /header that is not JSON/],
  ])('with %s is refused by name', async (_, bytes, message) => {
    const path = join(root, 'weights.safetensors');
    writeFileSync(path, bytes);
    const error = await openSafetensors(path).catch((error) => error);
    expect(error).toEqual(wgopsError('INVALID_FORMAT', message));
    expect(error.message).toContain(path);
  });

  test('whose length starts as a pickle does is read', async () => {
    expect((await readSafetensors(fileOf('{}'.padEnd(0x280)))).entries.size).toBe(0);
  });

  test('is refused when cut at any byte', async () => {
    for (let length = 1; length < native.length; length++) {
      const opening = readSafetensors(new File([native.subarray(0, length)], 'cut.safetensors'));
      await expect(opening).rejects.toEqual(wgopsError('INVALID_FORMAT', /cut\.safetensors is truncated/));
    }
  });

  test('with any byte changed loads, or gets one of our errors', async () => {
    const character = fc.constantFrom(...Buffer.from('0159-.e"[]{},: \0\xff', 'latin1'));
    const property = fc.asyncProperty(fc.nat(native.length - 1), character, async (at, byte) => {
      const loading = readSafetensors(new Uint8Array(native).with(at, byte)).then((file) => file.loadAll(cpu));
      await loading.catch((error) => expect(error.name).toBe('WgopsError'));
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe('a sharded checkpoint', () => {
  const INDEX = 'model.safetensors.index.json';
  const shard = (number) => `model-0000${number}-of-00003.safetensors`;
  const index = JSON.parse(readFileSync(fixture(`sharded/${INDEX}`), 'utf8'));
  const write = (name, content) => (folder) => writeFileSync(join(folder, name), content);
  const remap = (changes) => write(INDEX, JSON.stringify({ weight_map: { ...index.weight_map, ...changes } }));

  function copyWith(change) {
    const folder = mkdtempSync(join(root, 'model-'));
    cpSync(fixture('sharded'), folder, { recursive: true });
    change(folder);
    return folder;
  }

  test.each([
    ['a missing shard', (folder) => rmSync(join(folder, shard(3))), /shard that is missing: .*00003-of/],
    ['a short shard', (folder) => truncateSync(join(folder, shard(3)), 430), /00003-of-00003.safetensors is truncated/],
    ['a pointer for a shard', write(shard(2), LFS_POINTER), /00002-of.*Git LFS/],
    ['a pointer for an index', write(INDEX, LFS_POINTER), /index\.json.*Git LFS/],
    ['a cut index', write(INDEX, JSON.stringify(index).slice(0, -9)), /index\.json is not JSON/],
    ['other JSON', write(INDEX, '{"model_type":"llama"}'), /no weight_map/],
    ['a tensor that no shard has', remap({ extra: shard(1) }), /disagrees with model-00001.*lacks "extra"/],
    ['a tensor that is not listed', remap({ i32: undefined }), /disagrees with model-00002.*also holds "i32"/],
    ['a tensor in another shard', remap({ i32: shard(1) }), /lacks "i32"/],
    ['a shard above the folder', remap({ f32: `../${shard(1)}` }), /"f32" must be a file inside its folder/],
    ['a shard above it, on Windows', remap({ f32: `a\\..\\..\\${shard(1)}` }), /inside its folder/],
    ['an absolute shard', remap({ f32: fixture(`sharded/${shard(1)}`) }), /inside its folder/],
    ['a number for a shard', remap({ f32: 1 }), /inside its folder, got 1/],
  ])('with %s is refused', async (_, change, message) => {
    await expect(openSafetensors(copyWith(change))).rejects.toEqual(wgopsError('INVALID_FORMAT', message));
  });

  test('opens with an index as Notepad saves it', async () => {
    const text = `\ufeff${JSON.stringify(index, null, 2).replaceAll('\n', '\r\n')}`;
    const file = await openSafetensors(copyWith(write(INDEX, text)));
    expect(file.entries.size).toBe(10);
    await file.close();
  });

  test('leaves out the metadata on which its shards disagree', async () => {
    const header = { __metadata__: { format: 'mlx', note: 'first' }, f32: f32(0, 4) };
    const file = await openSafetensors(copyWith(write(shard(1), fileOf(header, 4))));
    expect(file.metadata).toEqual({ note: 'first' });
    await file.close();
  });
});

test('a path with no checkpoint says what is there', async () => {
  const folder = mkdtempSync(join(root, 'model-'));
  writeFileSync(join(folder, 'pytorch_model.bin'), '');
  const refuses = (path, message) =>
    expect(openSafetensors(path)).rejects.toEqual(wgopsError('INVALID_ARGUMENT', message));
  await refuses(folder, /neither model\.safetensors nor .*, only pytorch_model\.bin$/);
  await refuses(join(folder, 'a.safetensors'), /a\.safetensors does not exist/);
  await refuses(join(folder, 'b/'), /there is no folder .*b$/);
  await refuses(undefined, /path must be a path/);
  symlinkSync('gone', join(folder, 'model.safetensors'));
  await refuses(folder, /is a link to a file that does not exist/);
});
