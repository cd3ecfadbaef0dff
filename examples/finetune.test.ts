import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from '@wgops/testing/vitest';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { root } from '../tools/workspace.js';

const folder = temporaryFolder();
const fixture = (name) => join(root, 'examples/finetune/fixtures', name);
const inFolder = (...names) => join(folder, ...names);
const lossesIn = (stdout) =>
  [...stdout.matchAll(/^step \d+ (?:held-out )?loss (\S+)$/gm)].map(([, loss]) => Number(loss));

// Bundled, since each start through tsx would take seconds.
const bundles = join(root, 'dist', `commands-${process.pid}`);
beforeAll(() =>
  build({
    entryPoints: ['finetune', 'generate'].map((name) => join(root, `examples/${name}.ts`)),
    ...{ bundle: true, platform: 'node', format: 'esm', outdir: bundles, logLevel: 'error' },
    external: ['koffi', 'webgpu', 'cli-progress', 'wesl'],
  }),
);
afterAll(() => rmSync(bundles, { recursive: true }));

const argsOf = (command, args) => [join(bundles, `${command}.js`), '--cpu', ...args];
const run = (command, ...args) => spawnSync(process.execPath, argsOf(command, args), { cwd: folder, encoding: 'utf8' });
const tune = (out, ...args) => ['--out', inFolder(out), '--tokens', '64', '--learning-rate', '0.01', ...args];
const SFT = [fixture('qwen2'), fixture('SFT.jsonl'), '--held-out', '0.34'];
const DPO = [fixture('llama'), fixture('DPO.jsonl'), '--lora', '2', '--recompute'];

describe('finetune', () => {
  test.each([
    ['SFT', SFT, 'model.safetensors'],
    ['DPO', DPO, 'adapter_model.safetensors'],
  ])('%s resumes to the same bits, and generate reads what it saves', (method, args, result) => {
    const whole = run('finetune', ...tune(`${method} whole`, ...args, '--steps', '6'));
    expect(whole).toMatchObject({ status: 0, stderr: '', stdout: expect.stringContaining(`${method} of`) });
    expect(lossesIn(whole.stdout)).toHaveLength(method === 'SFT' ? 8 : 6);
    run('finetune', ...tune(method, ...args, '--steps', '3'));
    const rest = run('finetune', ...tune(method, ...args, '--steps', '6', '--resume'));
    expect(rest.stdout).not.toContain('step 1 loss');
    for (const file of [result, 'resume/state.safetensors']) {
      expect(readFileSync(inFolder(method, file)).equals(readFileSync(inFolder(`${method} whole`, file)))).toBe(true);
    }
    const model = method === 'SFT' ? [inFolder(method)] : [fixture('llama'), '--adapter', inFolder(method)];
    const answers = run('generate', ...model, 'the sky?', 'one', '--max-tokens', '4');
    expect(answers).toMatchObject({ status: 0, stdout: expect.stringMatching(/^> the sky\?\n.*\n\n> one\n.*\n\n$/s) });
  });

  test('an interrupt saves, and an earlier run is neither overwritten nor resumed with other settings', async () => {
    const args = tune('stopped', ...SFT, '--steps', '100000');
    const child = spawn(process.execPath, argsOf('finetune', args));
    let stdout = '';
    child.stdout.on('data', (text) => {
      stdout += text;
      if (stdout.includes('step 2 loss') && !child.killed) child.kill('SIGINT');
    });
    await once(child, 'close');
    expect(stdout).toMatch(/saved +step \d+ in .*; go on with --resume/);
    const state = readFileSync(inFolder('stopped/resume/state.safetensors'));
    expect(run('finetune', ...args).stderr).toMatch(/is not empty; go on with --resume/);
    expect(run('finetune', ...args, '--resume', '--seed', '1').stderr).toMatch(/--seed was 0, and is now 1/);
    expect(readFileSync(inFolder('stopped/resume/state.safetensors')).equals(state)).toBe(true);
  });

  test('a tuned model keeps its config.json to the letter, but for its dtype', () => {
    run('finetune', ...tune('gemma', fixture('gemma2'), fixture('SFT.jsonl'), '--steps', '1', '--dtype', 'f32'));
    const original = readFileSync(fixture('gemma2/config.json'), 'utf8');
    expect(readFileSync(inFolder('gemma/config.json'), 'utf8')).toBe(original.replace('"bfloat16"', '"float32"'));
  });

  test('a bad line is reported by its number, and nothing is written', () => {
    writeFileSync(inFolder('bad.jsonl'), '{"text": "one"}\n\n{"text": "two"\n');
    const { status, stderr } = run('finetune', ...tune('none', fixture('llama'), 'bad.jsonl'));
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^wgops: bad.jsonl, line 3: it is not JSON/)]);
    expect(existsSync(inFolder('none'))).toBe(false);
  });

  test('four ranks under mpiexec give the losses of one device', () => {
    const lines = readFileSync(fixture('SFT.jsonl'), 'utf8');
    writeFileSync(inFolder('many.jsonl'), lines.repeat(12));
    const common = [
      fixture('qwen3'),
      'many.jsonl',
      '--tokens',
      '300',
      '--accumulate',
      '2',
      '--steps',
      '3',
      '--dtype',
      'f32',
    ];
    const alone = lossesIn(run('finetune', ...tune('alone', ...common)).stdout);
    const args = argsOf('finetune', tune('ranks', ...common, '--context-parallel', '2'));
    const { stdout, stderr } = spawnSync(process.env.WGOPS_MPIEXEC, ['-n', '4', process.execPath, ...args], {
      ...{ cwd: folder, encoding: 'utf8', timeout: 100_000 },
      env: { ...process.env, UCX_TLS: 'self,sm', UCX_NET_DEVICES: 'lo', FI_TCP_IFACE: 'lo', FI_SOCKETS_IFACE: 'lo' },
    });
    expect(stdout, stderr).toContain('2 replicas of 2 ranks');
    expect(alone).toHaveLength(5);
    expect(lossesIn(stdout)).toEqual(alone.map((loss) => expect.closeTo(loss, 3)));
  });
});

test.each([
  [{ model_type: 'mistral' }, /model_type must be one of llama, qwen2, qwen3, gemma2, got "mistral"/],
  [{ rope_parameters: { rope_type: 'longrope' } }, /rope_type must be one of .*, got "longrope"/],
  [{ num_hidden_layers: 1, layer_types: null }, /no place for model.layers.1/],
  [{ tie_word_embeddings: true }, /tie_word_embeddings is true, but lm_head.weight is not/],
])('a model with %j is refused by name', (changes, message) => {
  cpSync(fixture('qwen3'), inFolder('changed'), { recursive: true });
  const config = JSON.parse(readFileSync(fixture('qwen3/config.json'), 'utf8'));
  writeFileSync(inFolder('changed/config.json'), JSON.stringify({ ...config, ...changes }));
  expect(run('generate', 'changed', 'one')).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});
