// Writes fixture.json, the losses of PyTorch's twin. From the repository's root, with a Python that has torch:
//   WGOPS_PYTHON=python3 npx tsx examples/train/make-fixture.ts && npm run format
import { writeFileSync } from 'node:fs';
import { startWorker } from '../../bench/python.js';
import { trainTwin } from '../../bench/train/twin.js';
import { batchesOf } from './batches.js';
import { CONFIG, DOCUMENTS } from './twin-case.js';

const worker = startWorker('train');
const batches = Array.from({ length: CONFIG.steps }, batchesOf(DOCUMENTS, CONFIG));
const options = { device: 'cpu', masks: ['document'], limitMs: 120_000 } as const;
const answer = await trainTwin(worker, CONFIG, batches, options).finally(worker.stop);
if ('absent' in answer) throw new Error(answer.absent);
const fixture = { description: answer.description, ...answer.runs[0] };
writeFileSync(new URL('fixture.json', import.meta.url), `${JSON.stringify(fixture, undefined, 2)}\n`);
