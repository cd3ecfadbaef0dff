// `npm run conformance:deno`: runs the conformance cases in Deno, on the built packages.
import { parseArgs } from 'node:util';
import { SELECTION_OPTIONS, SELECTION_USAGE } from '../conformance/selection.js';
import { runInDeno } from './run.js';

const USAGE = `Usage: npm run conformance:deno -- [OPTION...]

${SELECTION_USAGE}
  --sample         only the cases that \`npm test\` runs in Deno`;

try {
  const { values: options } = parseArgs({ options: { ...SELECTION_OPTIONS, sample: { type: 'boolean' } } });
  if (options.help) console.log(USAGE);
  else if (!(await runInDeno(options, { stdio: ['pipe', 'inherit', 'inherit'] })).ok) process.exitCode = 1;
} catch (error) {
  console.error(`conformance: ${(error as Error).message}`);
  process.exitCode = 2;
}
