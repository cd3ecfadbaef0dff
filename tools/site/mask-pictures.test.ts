import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { masks, maskToSvg } from '@wgops/mask';
import { expect, test } from 'vitest';
import { root } from '../workspace.js';
import { FAMILIES } from './playground/families.js';

const guide = readFileSync(join(root, 'docs/masks.md'), 'utf8');
const rows = [...guide.matchAll(/src="masks\/(\w+)\.svg".*`(masks\.\1\(.*\))`/g)].map(([, name, call]) => [name, call]);

test('the guide has a picture of each family, and no other is kept', () => {
  const files = rows.map(([name]) => `${name}.svg`);
  expect(rows.map(([name]) => name)).toEqual(Object.keys(FAMILIES));
  expect(readdirSync(join(root, 'docs/masks')).sort()).toEqual(files.sort());
});

// `npm test -- mask-pictures --update` draws them again.
test.each(rows)('the picture of %s is that of the call beside it', async (name, call) => {
  const mask = new Function('masks', `return ${call}`)(masks);
  await expect(maskToSvg(mask, { title: call })).toMatchFileSnapshot(join(root, `docs/masks/${name}.svg`));
});
