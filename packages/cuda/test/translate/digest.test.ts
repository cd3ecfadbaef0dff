import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import manifest from '../../package.json';
import { TRANSLATOR_DIGEST } from '../../src/translate/index.js';

test('the digest is that of this translator, so the disk cache gives it no kernel of another', () => {
  const folder = new URL('../../src/translate/', import.meta.url);
  const files = readdirSync(folder).filter((name) => name.endsWith('.ts'));
  const texts = files.sort().map((name) => readFileSync(new URL(name, folder), 'utf8'));
  const code = [manifest.dependencies.wesl, ...texts].join().replace(TRANSLATOR_DIGEST, '').replaceAll('\r', '');
  expect(TRANSLATOR_DIGEST).toBe(createHash('sha256').update(code).digest('hex').slice(0, 16));
});
