// `npm run bench`: runs the sections asked for, each whatever became of the one before.
import { parseArgs } from 'node:util';
import { createContext } from '@wgops/core';
import { attentionVariant } from '@wgops/flashmask';
import { isSoftware } from '../tools/conformance/run.js';
import { pollGently } from '../tools/gentle-polling.js';
import { benchAttention } from './attention.js';
import { benchBalance } from './balance.js';
import { stopPeer } from './beside.js';
import { benchDecoding } from './decoding.js';
import { benchElementwise } from './elementwise.js';
import { benchIndexing } from './indexing.js';
import { benchLong } from './long.js';
import { benchMatmul } from './matmul.js';
import { benchNorm } from './norm.js';
import { benchRanks } from './ranks.js';
import { fail } from './report.js';
import { benchShapes } from './shapes.js';
import { benchSparse } from './sparse.js';
import type { Rig } from './timing.js';
import { benchTrain } from './train.js';

const GPU_SECTIONS: Readonly<Record<string, (rig: Rig) => Promise<void>>> = {
  attention: benchAttention,
  shapes: benchShapes,
  long: benchLong,
  decoding: benchDecoding,
  ranks: benchRanks,
  indexing: benchIndexing,
  sparse: benchSparse,
  elementwise: benchElementwise,
  norm: benchNorm,
  matmul: benchMatmul,
  train: benchTrain,
};
const SECTIONS = [...Object.keys(GPU_SECTIONS), 'balance'];

const USAGE = `Usage: npm run bench -- [--quick] [SECTION...]

The sections are ${SECTIONS.join(', ')}; all of them by default. Only balance needs no GPU.

  --quick   a smoke test at tiny sizes, as on a software adapter

Most also time PyTorch, if python3, or the interpreter that WGOPS_PYTHON names, has it with CUDA.
The exit status is 1 after a fault or a wrong result. A missed target does not change it.`;

const OPTIONS = { quick: { type: 'boolean' }, help: { type: 'boolean' } } as const;
const SMOKE_NOTE = 'This is a smoke test at tiny sizes: the timings mean nothing, and no target is judged.';

async function openRig(quick: boolean): Promise<Rig> {
  const context = await createContext({ backend: 'webgpu' });
  pollGently(0.05);
  // A software driver is slow to compile the matrix variant.
  const rig: Rig = isSoftware(context) ? { context, quick: true, variant: 'portable' } : { context, quick };
  const variant = rig.variant ?? attentionVariant(context, 'f16');
  console.log(`${context.description}; the ${variant} variant; Node ${process.versions.node}`);
  return rig;
}

async function main(): Promise<void> {
  const { values: options, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (options.help) return console.log(USAGE);
  const unknown = positionals.find((name) => !SECTIONS.includes(name));
  if (unknown !== undefined) throw new Error(`a section must be one of ${SECTIONS.join(', ')}, got "${unknown}"`);

  let quick = options.quick ?? false;
  let rig: Rig | undefined;
  for (const name of positionals.length > 0 ? positionals : SECTIONS) {
    const start = performance.now();
    console.log(`\n## ${name}\n`);
    try {
      if (name in GPU_SECTIONS) rig ??= await openRig(quick);
      quick ||= rig?.quick ?? false;
      if (quick) console.log(SMOKE_NOTE);
      await (rig && name in GPU_SECTIONS ? GPU_SECTIONS[name](rig) : benchBalance(quick));
    } catch (error) {
      fail(name, error);
      // The device may be lost, so the next section gets a new one.
      rig?.context.dispose();
      rig = undefined;
      stopPeer();
    }
    console.log(`\n${name} took ${((performance.now() - start) / 1000).toFixed(0)} s.`);
  }
  rig?.context.dispose();
  stopPeer();
}

await main().catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
});
