// `npm run bench:page`: rewrites the tables and charts of the docs from docs/performance/results.json. It needs no GPU.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { readResults } from '../harness/results.js';
import { ROOT } from '../root.js';
import { filesFor, RESULTS_PATH } from './files.js';

try {
  parseArgs({});
  for (const [path, text] of Object.entries(filesFor(readResults(RESULTS_PATH)))) {
    writeFileSync(join(ROOT, path), text);
    console.log(path);
  }
} catch (error) {
  console.error(`bench:page: ${(error as Error).message}`);
  process.exitCode = 1;
}
