// Every operator under random arguments and under each fault. It is one file so that each shader is compiled once.
import { createContext, grad } from '@wgops/core';
import { DTYPES } from '@wgops/core/internal';
import { addOperator, backendOf, defineShader, dispatch, memoryOf } from '@wgops/core/kernel';
import { heldBytes } from '@wgops/testing';
import { free, mapPlanned, Stage, tensorsIn } from '@wgops/testing/fuzz';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { entryPoints, workspacePackages } from '../workspace.js';
import { OPERATORS, sampleOf } from './entries.js';
import { observe, partsOf } from './observe.js';
import { Judge } from './trial.js';

/** The exported functions and classes that queue no kernel of their own. */
const NOT_OPERATORS = {
  core: `checkpoint checkpointAsync createContext customGradient customGradientAsync grad mapTensors Tensor tensorsOf valueAndGrad
    valueAndGradAsync vjp vjpAsync WgopsError`,
  'cp-balance': 'assignChunks Plan planBalance planFromJSON planToSvg',
  flashmask: 'attentionVariant runInProcess runWithMpi splitCommunicator',
  indexing: 'slice',
  mask: 'classifyTiles Mask maskDensity maskToSvg maskToText',
  safetensors: 'openSafetensors readSafetensors saveSafetensors writeSafetensors',
  sparse: 'SparseTensor',
};

const context = await contextForTests('webgpu');
const neighbour = await createContext({ device: context.device });
afterAll(() => neighbour.dispose());
const onDevice = await Judge.open(context);
const onCpu = await Judge.open(await contextForTests('cpu'));
const samples = OPERATORS.map((entry) => ({ ...entry, ...sampleOf(entry) }));

async function problemsOf(judge, entry, trials) {
  const problems = [];
  for (const options of trials) {
    const result = await judge.try(entry, options);
    problems.push(...result.problems.map((problem) => `${result.title}: ${problem}`));
  }
  return problems;
}

const brokenShader = defineShader('broken', () => ({ bindings: {}, uniforms: {}, threads: 1, main: 'nonsense;' }));
const upTo = (count) => [...new Array(count).keys()];

test('every exported operator has an entry in `fuzzCalls`', async () => {
  const names = new Map();
  // In the order of dependence, so that a function that is exported again counts in the package that defines it.
  const rank = ({ folder }) => ['cp-balance', 'mask', 'core'].indexOf(folder);
  // cuda is a back end, and has no operators.
  const packages = workspacePackages().filter(({ folder }) => folder !== 'cuda');
  for (const workspace of packages.toSorted((a, b) => rank(b) - rank(a))) {
    for (const { specifier } of entryPoints(workspace).filter((each) => !/\/(kernel|internal)$/.test(each.specifier))) {
      for (const [name, value] of Object.entries(await import(specifier))) {
        if (typeof value === 'function' && !names.has(value)) names.set(value, `${workspace.folder}/${name}`);
      }
    }
  }
  const others = Object.entries(NOT_OPERATORS).flatMap(([folder, list]) =>
    list.split(/\s+/).map((name) => `${folder}/${name}`),
  );
  expect([...OPERATORS.map(({ name }) => name), ...others].sort()).toEqual([...names.values()].sort());
});

test.each([
  [/is off by/, ({ outputs }) => backendOf(context).zero(memoryOf(outputs.out), outputs.out.byteLength)],
  [/not one of our errors/, () => JSON.parse('{')],
  [/the device refused/, () => dispatch(context, brokenShader(), { bindings: {}, uniforms: {}, groups: 1 })],
  [/leaked/, () => context.keep(context.zeros([1]))],
])('the trials notice a bad kernel: %s', async (problem, run) => {
  onTestFinished(addOperator.register({ backend: 'webgpu', dtypes: DTYPES, variant: 'bad', inPlace: true, run }));
  const sample = samples.find(({ name }) => name === 'core/add');
  expect(await problemsOf(onDevice, sample, [{ seed: sample.seed, isWide: false }])).toContainEqual(
    expect.stringMatching(problem),
  );
});

describe.each(samples)('$name', (sample) => {
  const { name, seed, planned } = sample;

  test('agrees with the CPU back end, or throws one of our errors', async () => {
    const spoiled = upTo(5).map((spoilage) => ({ seed, spoilage, isWide: false }));
    expect(await problemsOf(onDevice, sample, [{ seed, isWide: false }, ...spoiled])).toEqual([]);
  });

  // Arguments are checked before a back end is chosen, so the CPU can try many more of them.
  test('takes valid calls, and refuses others by name', async () => {
    const trials = upTo(12).map((at) => ({ seed: at, spoilage: at % 4 ? at : undefined, isWide: false }));
    expect(await problemsOf(onCpu, sample, trials)).toEqual([]);
  });

  test('refuses a tensor that is disposed, or from another context, in each place', async () => {
    const tensors = tensorsIn(planned);
    // Each rank may have a context of its own.
    const mixes = tensors.length > 1 && !/toBalanced|toContiguous/.test(name);
    for (const [place, code] of [['disposed', 'DISPOSED'], ...(mixes ? [['foreign', 'CONTEXT_MISMATCH']] : [])]) {
      for (const chosen of tensors) {
        const moved = mapPlanned(planned, (tensor) => (tensor === chosen ? tensor.at(place) : tensor));
        const { error, problems } = await observe(context, neighbour, moved, 0);
        expect([error, ...problems]).toEqual([wgopsError(code)]);
      }
    }
  });
});

/** Stages each sample and makes its call. Gives the stages and the results. */
async function callAll() {
  const stages = samples.map(({ planned }) => new Stage(context, planned));
  return { stages, results: await Promise.all(stages.map((stage) => stage.run())) };
}

describe('over all the operators', () => {
  const mistake = new Error('a mistake of the caller');
  const isPromised = /nonzero|coalesce|toCoo|toCsr|toBalanced|toContiguous|contextParallel/;

  test('an exception inside scope or grad comes out as it is, frees what was made, and spares the inputs', async () => {
    for (const { name, planned } of samples.filter(({ name }) => !isPromised.test(name))) {
      const stage = new Stage(context, planned);
      const before = heldBytes(context);
      const fail = (tensors) => {
        stage.run(tensors);
        throw mistake;
      };
      expect(() => context.scope(() => fail(stage.tensors)), name).toThrow(mistake);
      const plans = [...stage.tensors.keys()];
      const traced = (xs) => fail(new Map(plans.map((plan, at) => [plan, xs[at]])));
      // A factory, such as `arange`, has no tensor to differentiate by.
      if (planned.isDifferentiable && plans.length > 0)
        expect(() => grad(traced)([...stage.tensors.values()]), name).toThrow(mistake);
      expect(heldBytes(context), name).toBe(before);
      for (const [{ values }, tensor] of planned.isDifferentiable ? stage.tensors : []) {
        expect([...(await tensor.read())], name).toEqual(values);
      }
      stage.dispose();
    }
    await context.sync();
  });

  test('thousands of reads at once each get their own tensor, though all are disposed of meanwhile', async () => {
    const { stages, results } = await callAll();
    const parts = partsOf(results);
    const expected = [];
    for (const part of parts) expected.push(await part.readBits());
    const reads = upTo(3000).map((at) => parts[at % parts.length].readBits());
    free([results, stages]);
    // These take over the freed buffers.
    const fillers = parts.map(({ shape, dtype }) => context.zeros(shape, dtype));
    expect(await Promise.all(reads)).toEqual(upTo(3000).map((at) => expected[at % parts.length]));
    free(fillers);
  });

  // The device does not come back, so this is last.
  test('a lost device rejects by name every read that is pending, and all later ones', async () => {
    const { stages, results } = await callAll();
    const lost = wgopsError('DEVICE_LOST', /make a new context/);
    const readAll = (tree) => Promise.all(partsOf(tree).map((part) => part.read().catch((error) => error)));
    const pending = [readAll(results), Promise.all([context.sync().catch((error) => error)])];
    context.device.destroy();
    const later = stages.map(async (stage) => stage.run()).map((result) => result.then(readAll, (error) => [error]));
    const outcomes = (await Promise.all([...pending, ...later])).flat();
    expect(outcomes.length).toBeGreaterThan(2 * samples.length);
    expect(outcomes).toEqual(outcomes.map(() => lost));
  });
});
