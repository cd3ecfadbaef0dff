// `npm run train`: a byte-level language model on packed documents. Read train/model.ts and train/trainer.ts first.
import { writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Context, tensorsOf } from '@wgops/core';
import { pollGently } from '../tools/gentle-polling.js';
import { describeBackend, openContext } from './start/backend.js';
import { count, mebibytes, print, runCommand } from './start/console.js';
import { countTokens, ownMarkdown, readDocuments } from './start/text.js';
import { type Batch, batchesOf } from './train/batches.js';
import { type Config, SIZES } from './train/config.js';
import { checkWritable, lossCurve } from './train/curve.js';
import { type Options, parseOptions, USAGE } from './train/options.js';
import { showProgress } from './train/progress.js';
import { printable, promptFrom, sample } from './train/sample.js';
import { Trainer } from './train/trainer.js';

/** A file must fit in a string. */
const MAX_FILE_MIB = 256;
const SAMPLE_BYTES = 200;

/** Runs all the steps, and gives their losses. */
async function train(trainer: Trainer, nextBatch: () => Batch, config: Config): Promise<number[]> {
  const progress = showProgress(config.steps);
  const losses: number[] = [];
  const start = performance.now();
  const seconds = [0];
  try {
    for await (const loss of trainer.run(nextBatch)) {
      const step = losses.push(loss);
      if (!Number.isFinite(loss)) throw new Error(`the loss at step ${step} is ${loss}; lower --learning-rate`);
      progress.update(step, loss);
      seconds.push((performance.now() - start) / 1000);
    }
  } finally {
    progress.stop();
  }
  // The first step compiles the shaders, and no step is queued behind the last, so the speed is that of the others.
  const { steps, windows, window } = config;
  const [from, to] = steps > 2 ? [1, steps - 1] : [0, steps];
  const speed = ((to - from) * windows * window) / (seconds[to] - seconds[from]);
  console.log();
  print('speed', `${count(Math.round(speed))} tokens per second; ${seconds[steps].toFixed(1)} s in all`);
  return losses;
}

async function demonstrate(context: Context, documents: readonly Uint8Array[], options: Options): Promise<void> {
  const { changes, files } = options;
  const config: Config = { ...(context.backend === 'cpu' ? SIZES.tiny : SIZES.small), ...changes };
  const nextBatch = batchesOf(documents, config);
  const trainer = new Trainer(context, config);
  const parameters = tensorsOf(trainer.weights).reduce((sum, { size }) => sum + size, 0);
  const model = `${count(parameters)} parameters in ${config.layers} layers of width ${config.width}`;
  print('adapter', describeBackend(context));
  print('text', `${count(countTokens(documents))} byte tokens in ${count(documents.length, 'document')}`);
  print('model', `${model}, in ${trainer.scaler ? 'f16 with loss scaling' : 'f32'}`);
  print('batch', `${config.windows} windows of ${count(config.window)} tokens, packed into one sequence\n`);

  const losses = await train(trainer, nextBatch, config);
  print('memory', `${mebibytes(context.memory().peakBytes)} at the peak`);
  if (trainer.scaler) {
    const [[scale], [updates]] = await Promise.all([trainer.scaler.scale.read(), trainer.scaler.updates.read()]);
    print('scale', `${count(scale)} at the end; ${count(config.steps - updates, 'step')} skipped for an overflow`);
  }
  const source = files.length > 0 ? files.map((file) => basename(file)).join(', ') : "the repository's Markdown";
  await writeFile(options.curve, lossCurve(losses, `${count(parameters)} parameters, trained on ${source}`));
  print('curve', options.curve);

  const prompt = options.prompt ?? promptFrom(documents[0]);
  print('sample', 'from the average of the weights:');
  console.log(`\n${printable(await sample(trainer.average, config, prompt, SAMPLE_BYTES))}`);
}

await runCommand(async () => {
  const options = parseOptions(process.argv.slice(2));
  if (options.help) return console.log(USAGE);
  checkWritable(options.curve);
  const files = options.files.length > 0 ? options.files : ownMarkdown(fileURLToPath(new URL('..', import.meta.url)));
  const documents = await readDocuments(files, { maxMiB: MAX_FILE_MIB });
  const context = await openContext(options.backend);
  if (context.backend === 'webgpu') pollGently(0.2);
  await demonstrate(context, documents, options).finally(() => context.dispose());
});
