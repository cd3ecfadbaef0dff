// `npm run finetune`: SFT or DPO of a Hugging Face model on packed samples. Read llm/decoder.ts and finetune/tuner.ts first.
import { type Context, tensorsOf } from '@wgops/core';
import { runWithMpi } from '@wgops/flashmask/mpi';
import { pollGently } from '../tools/gentle-polling.js';
import { type Job, readJob } from './finetune/job.js';
import { type Options, parseOptions, USAGE } from './finetune/options.js';
import { checkOutput } from './finetune/output.js';
import { Run } from './finetune/run.js';
import { ALONE, joinTeam, type Team } from './finetune/team.js';
import { makeTiny, TINY } from './finetune/tiny.js';
import { writeAnswers } from './generate/answers.js';
import { describeBackend, openContext } from './start/backend.js';
import { count, print, runCommand } from './start/console.js';

/** Where MPICH's launcher, Open MPI's and Slurm's put the number of ranks. */
const SIZE_VARIABLES = ['PMI_SIZE', 'OMPI_COMM_WORLD_SIZE', 'SLURM_STEP_NUM_TASKS'];

function describe(context: Context, job: Job, run: Run, options: Options, team: Team): void {
  const { model, recipe, samples, heldOut, order } = job;
  const tokens = samples.reduce((sum, sample) => sum + sample.tokens.length, 0);
  const trained = tensorsOf(run.tuner.working).reduce((sum, { size }) => sum + size, 0);
  const part = options.lora ? `adapters of rank ${options.lora.rank}` : 'the whole model';
  print('adapter', describeBackend(context));
  if (team !== ALONE) print('ranks', `${count(team.replicas, 'replica')} of ${count(options.contextParallel, 'rank')}`);
  print('model', `${model.family}, with ${count(model.windows.length, 'layer')} of width ${count(model.width)}`);
  print(
    'data',
    `${count(samples.length, 'sample')} of ${count(tokens, 'token')}; ${count(heldOut.flat().length)} held out`,
  );
  print('training', `${recipe.method} of ${part}: ${count(trained, 'parameter')}, in ${recipe.dtype}`);
  print('steps', `${count(job.steps)}, of ${order.packsPerStep} × up to ${count(order.tokens)} packed tokens\n`);
}

/** An interrupt ends the run after its step, with a save. Ranks could not agree on that step, so they just end. */
function stopSignal(team: Team): AbortSignal {
  const stop = new AbortController();
  if (team !== ALONE) return stop.signal;
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort());
  return stop.signal;
}

async function finetune(options: Options, team: Team): Promise<void> {
  const { inputs, resume } = options;
  const out = options.out ?? (inputs ? 'finetuned' : TINY.out);
  // Only the tiny model's own folder may be written over.
  const replaces = !inputs && options.out === undefined && !resume;
  if (!replaces) checkOutput(out, resume);
  const context = await openContext(options.backend);
  if (context.backend === 'webgpu') pollGently(0.2);
  try {
    if (!inputs && team.rank === 0) await makeTiny(context, replaces);
    await team.agree('their folders', out);
    const { model: folder, data } = inputs ?? TINY;
    const job = await readJob(folder, data, options, team.replicas);
    for (const [name, value] of Object.entries(job.identity)) await team.agree(name, `${value}`);
    const run = await Run.open(context, job, options, team, out);
    if (team.rank === 0) describe(context, job, run, options, team);
    await run.train(stopSignal(team));
    if (inputs || team.rank > 0) return;
    console.log();
    const tuned = { ...job, decoder: run.tuner.decoder() };
    await writeAnswers(tuned, TINY.prompts, { maxTokens: 24 }, (text) => process.stdout.write(text));
  } finally {
    context.dispose();
  }
}

await runCommand(async () => {
  const options = parseOptions(process.argv.slice(2));
  if (options.help) return console.log(USAGE);
  const { contextParallel, shareGpus } = options;
  if (SIZE_VARIABLES.some((name) => Number(process.env[name]) > 1)) {
    return runWithMpi(async (world) => finetune(options, await joinTeam(world, contextParallel)), { shareGpus });
  }
  if (contextParallel > 1) throw new Error('--context-parallel needs several ranks: start them with mpiexec');
  return finetune(options, ALONE);
});
