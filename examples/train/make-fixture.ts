// Writes fixture.json, the losses of PyTorch's twin. From the repository's root, with a Python that has torch:
//   WGOPS_PYTHON=python3 npx tsx examples/train/make-fixture.ts && npm run format
import { writeFileSync } from 'node:fs';
import { pythonChild } from '../../bench/harness/child.js';
import { trainTwin } from '../../bench/train/twin.js';
import { batchesOf } from './batches.js';
import { CONFIG, DOCUMENTS } from './twin-case.js';

const python = pythonChild();
const batches = Array.from({ length: CONFIG.steps }, batchesOf(DOCUMENTS, CONFIG));
const { PyTorch } = await python.call<{ PyTorch: string }>('harness.versions', { device: 'cpu' });
const run = await trainTwin(python, CONFIG, batches, { device: 'cpu', mask: 'document' }).finally(() => python.stop());
const fixture = { description: `PyTorch ${PyTorch} on the CPU`, ...run };
writeFileSync(new URL('fixture.json', import.meta.url), `${JSON.stringify(fixture, undefined, 2)}\n`);
