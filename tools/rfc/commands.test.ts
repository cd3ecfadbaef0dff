import { cpSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { beforeEach, describe, expect, test } from 'vitest';
import { root } from '../workspace.js';
import { checkRfcs, createRfc, writeIndex } from './commands.js';
import { field, parseRfc } from './document.js';

const repository = temporaryFolder();
const now = new Date('2026-03-04T12:00:00Z');
const read = (path) => readFileSync(join(repository, path), 'utf8');
const edit = (path, change) => writeFiles(repository, { [path]: change(read(path)) });

beforeEach(() => {
  rmSync(join(repository, 'rfcs'), { recursive: true, force: true });
  writeFiles(repository, {
    'rfcs/README.md': 'Before\n\n<!-- index -->\n<!-- /index -->\n\nAfter\n',
    'packages/core/package.json': '{}',
  });
  cpSync(join(root, 'rfcs/0000-template.md'), join(repository, 'rfcs/0000-template.md'));
});

describe('new', () => {
  test('writes a valid draft and indexes it, leaving the rest of the README alone', () => {
    expect(createRfc(repository, 'Sparse tensors', now)).toBe('rfcs/0001-sparse-tensors.md');
    expect(read('rfcs/0001-sparse-tensors.md')).toContain(
      'title: Sparse tensors\nstatus: draft\ncreated: 2026-03-04\n',
    );
    expect(read('rfcs/README.md')).toMatch(
      /^Before\n.*\(0001-sparse-tensors.md\) \| Sparse tensors \| draft .*After\n$/s,
    );
    expect(checkRfcs(repository)).toEqual([]);
  });

  test('continues after the highest number', () => {
    writeFiles(repository, { 'rfcs/0007-old.md': '' });
    expect(createRfc(repository, 'Café', now)).toBe('rfcs/0008-cafe.md');
  });

  test.each(['Masks: "why" #1', "$& $' `a` $(b) | c\\", '../../up', '注意力', 'long '.repeat(99).trim()])(
    'keeps the title %j as text',
    (title) => {
      const path = createRfc(repository, title, now);
      expect(path).toMatch(/^rfcs\/0001-[a-z0-9-]{1,60}\.md$/);
      expect(field(parseRfc(path, read(path)), 'title')).toBe(title);
      expect(read('rfcs/README.md').replace(/\\(.)/g, '$1')).toContain(title);
      expect(checkRfcs(repository)).toEqual([]);
    },
  );

  test.each([' ', 'one\nstatus: accepted'])('refuses the title %j and writes nothing', (title) => {
    expect(() => createRfc(repository, title, now)).toThrow('one line of text');
    expect(readdirSync(join(repository, 'rfcs'))).toHaveLength(2);
  });

  test('writes nothing if the README has no place for the index', () => {
    writeFiles(repository, { 'rfcs/README.md': 'Prose' });
    expect(() => createRfc(repository, 'Masks', now)).toThrow('<!-- index -->');
    expect(readdirSync(join(repository, 'rfcs'))).toHaveLength(2);
  });
});

describe('check', () => {
  const path = 'rfcs/0001-masks.md';

  beforeEach(() => {
    createRfc(repository, 'Masks', now);
    edit(path, (text) => text.replace('draft', 'implemented').replace(/^(## .*)\n\n.*/gm, '$1\n\nWritten.'));
    writeIndex(repository);
  });

  function problemsAfter(from, to) {
    edit(path, (text) => text.replace(from, to));
    writeIndex(repository);
    return checkRfcs(repository);
  }

  test.each([
    ['CRLF', /\n/g, '\r\n'],
    ['a byte-order mark', /^/, '\uFEFF'],
    ['an existing package', 'none', 'core'],
    ['packages to come, until it is implemented', /implemented(.*)none/s, 'accepted$1core, cp-balance'],
    ['a section of its own', '## Guide', '## Terms\n\n## Guide'],
  ])('accepts %s', (_, from, to) => {
    expect(problemsAfter(from, to)).toEqual([]);
  });

  test.each([
    [/^---\n/, '', 'must open with a header'],
    ['rfc: 1\n', '', 'lacks "rfc"'],
    ['rfc: 1', 'rfc: 1\nrfc: 1', '"rfc" more than once'],
    ['rfc: 1', 'rfc: 1\nowner: x', 'unknown header key "owner"'],
    ['rfc: 1', 'rfc: 1\nstray', '"stray" is not "key: value"'],
    ['rfc: 1', 'rfc: 2', "the file's number is 1"],
    ['# Masks', '# Other', 'must be the title'],
    ['implemented', 'done', 'status is "done"'],
    ['2026-03-04', '2026-02-30', 'expected a date'],
    ['none', '@wgops/core', 'folder names'],
    ['none', 'none, core', 'folder names'],
    ['none', 'core, sparse', 'no packages/sparse'],
    ['## Guide', '```\n## Guide\n```', '"## Guide" is missing'],
    [/## Guide(.*)## Reference/s, '## Reference$1## Guide', '"Reference" must come after "Guide"'],
    ['Written.', '', '"Summary" has not been written'],
    ['Written.', 'What is proposed, in one paragraph.', '"Summary" has not been written'],
  ])('with %s changed to %j, reports: %s', (from, to, problem) => {
    expect(problemsAfter(from, to)).toEqual([expect.stringContaining(problem)]);
  });

  test('reports a malformed name', () => {
    renameSync(join(repository, path), join(repository, 'rfcs/Masks.md'));
    expect(checkRfcs(repository)).toContain('rfcs/Masks.md: the name must be like 0001-lower-case-words.md');
  });

  test('reports a number used twice', () => {
    writeFiles(repository, { 'rfcs/0001-other.md': read(path) });
    expect(checkRfcs(repository)).toContain('rfcs/0001-other.md: its number is taken by 0001-masks.md');
  });

  test('reports a stale index until it is rewritten', () => {
    edit(path, (text) => text.replace('implemented', 'accepted'));
    expect(checkRfcs(repository)).toEqual([expect.stringContaining('index is out of date')]);
    writeIndex(repository);
    expect(checkRfcs(repository)).toEqual([]);
  });
});
