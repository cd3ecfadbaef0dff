import { chmodSync, cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { add, reshape } from '@wgops/core';
import { contextForTests, temporaryFolder, wgopsError } from '@wgops/testing/vitest';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readSafetensors, writeSafetensors } from '../src/index.js';
import { openSafetensors, saveSafetensors } from '../src/node/index.js';
import { fixture, valuesOf } from './files.js';

// Lets a test act just before each change that a save makes to the disk.
const disk = vi.hoisted(() => ({ beforeChange: undefined }));
vi.mock('node:fs/promises', async (original) => {
  const fs = await original();
  const watched = ['open', 'writeFile', 'rename', 'rm'].map((name) => [
    name,
    async (...args) => {
      disk.beforeChange?.(name, ...args);
      return fs[name](...args);
    },
  ]);
  return { ...fs, ...Object.fromEntries(watched) };
});
afterEach(() => {
  disk.beforeChange = undefined;
});

const contexts = { cpu: await contextForTests('cpu'), webgpu: await contextForTests('default-limits') };
const { cpu } = contexts;
const root = temporaryFolder();
const newFolder = () => mkdtempSync(join(root, 'model-'));
const native = readFileSync(fixture('native.safetensors'));
const bytesOf = async (stream) => Buffer.from(await new Response(stream).arrayBuffer());

/** Three tensors of 8 bytes, all `step`. */
const weights = (step) => Object.fromEntries(['a', 'b', 'c'].map((name) => [name, cpu.tensor([step, step], [2])]));
const valuesAt = (step) => ({ a: [step, step], b: [step, step], c: [step, step] });
const saved = (path) => valuesOf(openSafetensors(path), cpu);

test.each(Object.keys(contexts))(
  "a file and a stream from %s equal the reference library's, byte for byte",
  async (name) => {
    const tensors = await (await readSafetensors(native)).loadAll(contexts[name]);
    const shuffled = Object.fromEntries(Object.entries(tensors).reverse());
    const options = { metadata: { format: 'pt' } };
    const path = join(newFolder(), 'not/yet/there.safetensors');
    await saveSafetensors(path, shuffled, options);
    expect(readFileSync(path)).toEqual(native);
    expect(await bytesOf(writeSafetensors(shuffled, options))).toEqual(native);
  },
);

test("shards and their index equal huggingface_hub's", async () => {
  const all = await (await readSafetensors(native)).loadAll(cpu);
  const index = (folder) => JSON.parse(readFileSync(join(folder, 'model.safetensors.index.json'), 'utf8'));
  const tensors = Object.fromEntries(
    Object.keys(index(fixture('sharded')).weight_map).map((name) => [name, all[name]]),
  );
  const folder = newFolder();
  await saveSafetensors(folder, tensors, { maxShardBytes: 48, metadata: { format: 'pt' } });
  expect(readdirSync(folder)).toEqual(readdirSync(fixture('sharded')));
  expect(index(folder)).toEqual(index(fixture('sharded')));
  for (const name of readdirSync(folder).filter((name) => name.endsWith('.safetensors'))) {
    expect(readFileSync(join(folder, name))).toEqual(readFileSync(fixture(`sharded/${name}`)));
  }
});

test("a NaN's bits, a tensor under two names and odd metadata come back", async () => {
  const x = cpu.tensorFromBits(Uint16Array.of(0xffc1, 0x7f81, 1), [3], 'bf16');
  const metadata = JSON.parse('{"__proto__":"x","":"\\n😀"}');
  const file = await readSafetensors(await bytesOf(writeSafetensors({ 2: x, 10: x }, { metadata })));
  expect(Object.entries(file.metadata)).toEqual(Object.entries(metadata));
  for (const name of ['2', '10'])
    expect([...(await (await file.load(cpu, name)).readBits())]).toEqual([0xffc1, 0x7f81, 1]);
});

test.each(['model.safetensors', 'model.safetensors.index.json'])('%s may hold no tensor', async (name) => {
  const folder = newFolder();
  await saveSafetensors(join(folder, name), {}, { maxShardBytes: 1 });
  expect(await saved(folder)).toEqual({});
});

const FORMS = { 'one file': undefined, 'two shards': 16, 'three shards': 1 };
const FILE_COUNTS = { 'one file': 1, 'two shards': 3, 'three shards': 4 };
const CHANGES = Object.keys(FORMS).flatMap((from) => Object.keys(FORMS).map((to) => [from, to]));

describe.each(CHANGES)('%s replaced by %s', (from, to) => {
  async function earlier() {
    const folder = newFolder();
    await saveSafetensors(folder, weights(1), { maxShardBytes: FORMS[from] });
    return folder;
  }
  const replace = (folder, tensors = weights(2)) => saveSafetensors(folder, tensors, { maxShardBytes: FORMS[to] });

  test('is one or the other wherever the process dies, and a reader keeps the first', async () => {
    const folder = await earlier();
    const reader = await openSafetensors(folder);
    const snapshots = [];
    disk.beforeChange = () => {
      snapshots.push(newFolder());
      cpSync(folder, snapshots.at(-1), { recursive: true });
    };
    await replace(folder);
    disk.beforeChange = undefined;
    expect(readdirSync(folder)).toHaveLength(FILE_COUNTS[to]);
    expect(await valuesOf(reader, cpu)).toEqual(valuesAt(1));

    const steps = [];
    for (const snapshot of [...snapshots, folder]) {
      const values = await saved(snapshot);
      expect(values).toEqual(valuesAt(values.a[0]));
      steps.push(values.a[0]);
      await replace(snapshot, weights(3));
      expect(await saved(snapshot)).toEqual(valuesAt(3));
    }
    expect(steps.join('')).toMatch(/^1+2+$/);
  });

  test('stays as it was when any write fails', async () => {
    const folder = await earlier();
    const files = readdirSync(folder);
    for (let failing = 0; failing <= FILE_COUNTS[to]; failing++) {
      let writes = 0;
      disk.beforeChange = (name) => {
        if ((name === 'writeFile' || name === 'rename') && writes++ === failing) throw new Error('ENOSPC');
      };
      await expect(replace(folder)).rejects.toThrow('ENOSPC');
      expect(readdirSync(folder)).toEqual(files);
      expect(await saved(folder)).toEqual(valuesAt(1));
    }
  });
});

describe.each([
  ['OVERWRITTEN', (x) => add(x, x, { out: x })],
  ['OVERWRITTEN', (x) => ((view) => add(view, view, { out: view }))(reshape(x, [1, 2]))],
  ['DISPOSED', (x) => x.dispose()],
])('a tensor that is %s meanwhile', (code, spoil) => {
  test.each(['a', 'c'])('fails a save, be it read already or not: %s', async (name) => {
    const folder = newFolder();
    await saveSafetensors(folder, weights(1));
    const tensors = weights(2);
    disk.beforeChange = (call, path) => call === 'open' && path.includes('00002-of') && spoil(tensors[name]);
    const saving = saveSafetensors(folder, tensors, { maxShardBytes: 8 });
    await expect(saving).rejects.toEqual(wgopsError(code, RegExp(`"${name}".*while it was being saved`)));
    expect(readdirSync(folder)).toEqual(['model.safetensors']);
    expect(await saved(folder)).toEqual(valuesAt(1));
  });

  test('fails a stream', async () => {
    const tensors = weights(2);
    const stream = writeSafetensors(tensors);
    spoil(tensors.b);
    await expect(bytesOf(stream)).rejects.toEqual(wgopsError(code, /"b"/));
  });
});

test('of saves that overlap the last stays, though one fails', async () => {
  const folder = newFolder();
  const doomed = weights(2);
  const saves = [weights(1), doomed, weights(3), weights(4)].map((tensors, at) =>
    saveSafetensors(folder, tensors, { maxShardBytes: at === 3 ? undefined : 1 }),
  );
  doomed.a.dispose();
  const outcomes = await Promise.allSettled(saves);
  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'fulfilled']);
  expect(readdirSync(folder)).toEqual(['model.safetensors']);
  expect(await saved(folder)).toEqual(valuesAt(4));
});

test("a save removes no file but its checkpoint's, and replaces a damaged index", async () => {
  const folder = newFolder();
  const index = join(folder, 'model.safetensors.index.json');
  const others = ['base-00001-of-00001.safetensors', 'config.json', 'model-00001-of-00003.safetensors'];
  for (const name of others) writeFileSync(join(folder, name), name);
  for (const text of [JSON.stringify({ weight_map: { a: others[0], b: others[1] } }), '{']) {
    writeFileSync(index, text);
    await saveSafetensors(folder, weights(1), { maxShardBytes: 8 });
    expect(others.map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual(others);
    expect(await saved(index)).toEqual(valuesAt(1));
  }
});

test.skipIf(process.platform === 'win32')('a private checkpoint stays private', async () => {
  const folder = newFolder();
  await saveSafetensors(folder, weights(1));
  chmodSync(join(folder, 'model.safetensors'), 0o600);
  await saveSafetensors(folder, weights(2), { maxShardBytes: 16 });
  expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test('bad arguments are refused before anything is written', async () => {
  const folder = newFolder();
  const { a } = weights(1);
  const refuses = (tensors, options, message) =>
    expect(saveSafetensors(join(folder, 'new/'), tensors, options)).rejects.toEqual(
      wgopsError('INVALID_ARGUMENT', message),
    );
  for (const tensors of [a, [a], new Map([['a', a]]), undefined])
    await refuses(tensors, {}, /an object of tensors by name/);
  await refuses({ layer: { a } }, {}, /tensors\["layer"\] must be a tensor/);
  await refuses({ __metadata__: a }, {}, /reserves the name/);
  await refuses({ '\ud800': a }, {}, /valid Unicode/);
  await refuses({ a }, { metadata: { step: 3 } }, /metadata\["step"\] must be a string, got 3/);
  await refuses({ a }, { maxShardBytes: '5GB' }, /maxShardBytes/);
  await refuses({ a }, { maxShardSize: 5 }, /maxShardSize/);
  expect(readdirSync(folder)).toEqual([]);
  mkdirSync(join(folder, 'model.safetensors'));
  await expect(saveSafetensors(folder, { a })).rejects.toEqual(wgopsError('INVALID_ARGUMENT', /is not a file/));
});
