// `npm run test:cuda`: the checks of the CUDA back end that need a GPU. It can be bundled for a host that has only Node.
import { parseArgs } from 'node:util';
import { createContext } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { ATTENTION_CHECKS } from './attention.js';
import type { Check } from './check.js';
import { GRAPH_CHECKS } from './graphs.js';
import { KERNEL_CHECKS } from './kernels.js';
import { MEMORY_CHECKS } from './memory.js';
import { NCCL_CHECKS } from './nccl.js';
import { runRank } from './nccl-rank.js';
import { CHILDREN, PROCESS_CHECKS } from './processes.js';
import { PRODUCT_CHECKS } from './products.js';

const USAGE = `Usage: npm run test:cuda -- [--mock] [PATTERN]

Runs the checks whose names match the regular expression, by default all. One of them fills the GPU's memory for a moment.
Those of NCCL start several ranks on one GPU, with WGOPS_MPIEXEC or else the mpiexec on PATH.

  --mock   leave out those that the tests' mock of the driver cannot run`;

const OPTIONS = {
  mock: { type: 'boolean' },
  child: { type: 'string' },
  rank: { type: 'string' },
  help: { type: 'boolean' },
} as const;

/** Gives whether it passed. */
async function runCheck({ name, run }: Check): Promise<boolean> {
  const cuda = await openCuda();
  const context = await createContext({ backend: cuda });
  const start = performance.now();
  const [outcome] = await Promise.allSettled([run(context, cuda)]);
  context.dispose();
  const line = `${name} (${((performance.now() - start) / 1000).toFixed(1)} s)`;
  if (outcome.status === 'fulfilled') console.log(`ok      ${line}${outcome.value ? `: ${outcome.value}` : ''}`);
  else console.log(`FAILED  ${line}\n${`${outcome.reason?.stack}`.slice(0, 3000).replace(/^/gm, '        ')}`);
  return outcome.status === 'fulfilled';
}

async function main(): Promise<void> {
  const { values: options, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (options.help) return console.log(USAGE);
  if (options.rank) return runRank(options.rank, positionals[0]);
  if (options.child) {
    const cuda = await openCuda();
    const child = CHILDREN[options.child as keyof typeof CHILDREN];
    return console.log(JSON.stringify(await child(await createContext({ backend: cuda }), cuda)));
  }
  const pattern = new RegExp(positionals.join('|'));
  const checks = [
    ...MEMORY_CHECKS,
    ...PRODUCT_CHECKS,
    ...KERNEL_CHECKS,
    ...GRAPH_CHECKS,
    ...ATTENTION_CHECKS,
    ...PROCESS_CHECKS,
    ...NCCL_CHECKS,
  ].filter(({ name, needsHardware }) => pattern.test(name) && !(needsHardware && options.mock));
  let passed = 0;
  for (const check of checks) passed += +(await runCheck(check));
  console.log(`${passed} of ${checks.length} checks passed.`);
  process.exitCode = passed === checks.length && passed > 0 ? 0 : 1;
}

await main().catch((error: Error) => {
  console.error(`test:cuda: ${error.message}`);
  process.exitCode = 2;
});
