// Runs the random calls of operators.test.ts for longer, and from a wider choice of shapes and options.
import { parseArgs } from 'node:util';
import { BACKEND_NAMES, openTarget } from '@wgops/testing/targets';
import { pollGently } from '../gentle-polling.js';
import { OPERATORS } from './entries.js';
import { Judge } from './trial.js';

const USAGE = `Usage: npm run fuzz -- [OPTION...]

  --operator PATTERN   only the operators whose name, such as norm/softmax, matches this regular expression
  --backend NAME       ${BACKEND_NAMES.join(', ')}; webgpu by default
  --default-limits     on WebGPU, a device with no optional feature and the default limits
  --seed N             the first seed, 0 by default. An even one makes a valid call, and an odd one spoils it.
  --count N            the number of seeds for each operator, 100 by default`;

const { values: options } = parseArgs({
  options: {
    operator: { type: 'string', default: '' },
    backend: { type: 'string', default: 'webgpu' },
    'default-limits': { type: 'boolean' },
    seed: { type: 'string', default: '0' },
    count: { type: 'string', default: '100' },
    help: { type: 'boolean' },
  },
});
const [first, count] = [options.seed, options.count].map(Number);
const chosen = OPERATORS.filter(({ name }) => new RegExp(options.operator).test(name));
const backend = BACKEND_NAMES.find((name) => name === options.backend);
const isSound = [first, count].every(Number.isInteger) && (backend === 'webgpu' || !options['default-limits']);
if (options.help || !backend || !isSound || chosen.length === 0) {
  console.log(USAGE);
  process.exit(options.help ? 0 : 2);
}

if (backend === 'webgpu') pollGently(0.2);
const target = await openTarget(options['default-limits'] ? 'default-limits' : backend);
const judge = await Judge.open(target.context);
for (const entry of chosen) {
  const counts: Record<string, number> = {};
  for (let seed = first; seed < first + count; seed++) {
    const {
      title,
      code = 'agreed',
      problems,
    } = await judge.try(entry, { seed, spoilage: seed % 2 ? 0 : undefined, isWide: true });
    const outcome = problems.length > 0 ? 'FAILED' : code;
    counts[outcome] = (counts[outcome] ?? 0) + 1;
    if (problems.length === 0) continue;
    console.log(`FAILED ${entry.name}, ${title}\n${problems.map((problem) => `  ${problem}`).join('\n')}`);
    process.exitCode = 1;
  }
  console.log(
    `${entry.name}: ${Object.entries(counts)
      .map(([outcome, times]) => `${times} ${outcome}`)
      .join(', ')}`,
  );
}
target.close();
