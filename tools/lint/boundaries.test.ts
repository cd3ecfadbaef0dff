import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder, writeFiles } from '@wgops/testing/vitest';
import { beforeAll, expect, test } from 'vitest';
import { capture } from '../host/process.js';
import { root, toolScript } from '../workspace.js';

const NAME = 'lint/style/noRestrictedImports';
const NODE = 'lint/correctness/noNodejsModules';
const PATH = 'plugin';

// The importing file (N makes it unique), what it imports, and the rule that must fire, if any.
const imports = [
  ['packages/core/src/N.ts', '@wgops/mask', NAME],
  ['packages/core/src/N.ts', './webgpu/backend.js', NAME],
  ['packages/core/src/kernel/primitives/N.ts', '../../webgpu/backend.js', NAME],
  ['packages/core/src/kernel/N.ts', '#dawn', NAME],
  ['packages/core/src/kernel/N.ts', '../shader-backend.js'],
  ['packages/core/src/webgpu/N.ts', '#dawn'],
  ['packages/mask/src/N.ts', '@wgops/core/kernel'],
  ['packages/mask/src/N.ts', '@wgops/cp-balance', NAME],
  ['packages/mask/test/N.test.ts', '@wgops/flashmask', NAME],
  ['packages/cp-balance/src/N.ts', '@wgops/mask/kernel'],
  ['packages/cp-balance/src/cli/N.ts', '@wgops/flashmask', NAME],
  ['packages/flashmask/src/N.ts', '@wgops/cp-balance'],
  ['packages/flashmask/src/N.ts', '@wgops/norm', NAME],
  ['packages/norm/src/N.ts', '@wgops/linalg'],
  ['packages/norm/src/N.ts', '@wgops/elementwise', NAME],
  ['packages/future/src/N.ts', '@wgops/core'],
  ['packages/future/src/N.ts', '@wgops/cuda'],
  ['packages/mask/src/N.ts', '@wgops/cuda', NAME],
  ['packages/future/src/N.ts', '@wgops/mask', NAME],

  ['packages/mask/src/N.ts', '@wgops/core/src/errors.js', NAME],
  ['packages/mask/src/N.ts', '@wgops/core/kernel/scan.js', NAME],
  ['examples/N.ts', '@wgops/core/dist/errors.js', NAME],
  ['examples/N.ts', '@wgops/flashmask/cp-balance'],

  ['packages/mask/src/tiles/N.ts', '../mask.js'],
  ['packages/mask/src/N.ts', '../../core/src/index.js', PATH],
  ['packages/mask/test/tiles/N.test.ts', '../../../core/dist/index.js', PATH],
  ['examples/N.ts', '../packages/core/src/index.js', PATH],
  ['packages/mask/conformance/tiles/N.ts', '../../src/index.js'],
  ['packages/mask/conformance/N.ts', '../../flashmask/conformance/cases.js', PATH],
  ['packages/flashmask/conformance/N.ts', '../../mask/conformance/fuzz.js'],
  ['packages/norm/conformance/N.ts', '../../mask/conformance/fuzz.js', PATH],
  ['packages/mask/test/N.test.ts', '../../flashmask/test/ranks.js', PATH],
  ['packages/mask/conformance/N.ts', '../../../tools/conformance/suites.js', PATH],
  ['packages/mask/test/N.test.ts', '../../../tools/workspace.js', PATH],
  ['packages/testing/src/N.ts', '../../../tools/workspace.js', PATH],
  ['packages/testing/src/N.ts', '@wgops/mask', NAME],
  ['packages/mask/conformance/N.ts', '@wgops/testing'],
  ['packages/core/test/N.test.ts', '@wgops/testing/vitest'],
  ['packages/mask/test/N.test.ts', '../conformance/cases.js'],
  ['packages/mask/src/N.ts', '../conformance/cases.js', PATH],
  ['packages/mask/src/N.ts', '@wgops/testing', PATH],
  ['packages/mask/src/N.test.ts', 'vitest', PATH],
  ['tools/conformance/N.ts', '../../packages/mask/conformance/cases.js'],

  ['packages/future/src/N.ts', 'node:fs', NODE],
  ['packages/cp-balance/src/N.ts', 'node:fs', NODE],
  ['packages/cp-balance/src/cli/N.ts', 'node:fs'],
  ['packages/flashmask/src/mpi/N.ts', 'node:fs'],
  ['packages/safetensors/src/N.ts', 'node:fs', NODE],
  ['packages/safetensors/src/node/N.ts', 'node:fs'],
  ['packages/mask/test/N.test.ts', 'node:fs'],
];

const forms = [
  (source) => `import { x } from '${source}';\nexport const y = x;\n`,
  (source) => `export * from '${source}';\n`,
  (source) => `export const loaded = await import('${source}');\n`,
];

const untyped = 'export function one() {\n  return 1;\n}\n';
const cases = [
  ...imports.flatMap(([file, source, rule]) => forms.map((form) => ({ file, code: form(source), rule }))),
  { file: 'packages/mask/src/N.ts', code: untyped, rule: 'lint/nursery/useExplicitReturnType' },
  { file: 'packages/mask/test/N.test.ts', code: untyped, rule: undefined },
].map((entry, index) => ({ ...entry, file: entry.file.replace('N', `case${index}`) }));

const repository = temporaryFolder();
let diagnostics = [];

beforeAll(() => {
  for (const file of ['biome.json', 'tools/lint/relative-imports.grit'])
    cpSync(join(root, file), join(repository, file));
  writeFiles(repository, Object.fromEntries(cases.map(({ file, code }) => [file, code])));
  const args = ['lint', '--vcs-enabled=false', '--reporter=json', '--max-diagnostics=none'];
  const { stdout } = capture(process.execPath, [toolScript('@biomejs/biome'), ...args], { cwd: repository });
  diagnostics = JSON.parse(stdout).diagnostics;
});

test.each(cases)('$file with $code breaks $rule', ({ file, rule }) => {
  const fired = diagnostics.filter(({ location }) => location.path === file).map(({ category }) => category);
  expect(fired).toEqual(rule ? [rule] : []);
});
