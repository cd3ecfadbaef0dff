// Everything here goes through the two public entry points, as another package's code would.
import { add, createContext, grad, reshape, sumTo, vjp } from '@wgops/core';
import { addOperator, backendOf, cachedTensor, memoryOf, Operator, scratch, storeElements } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, onTestFinished, test } from 'vitest';
import { multiply, multiplyOperator } from './multiply.js';
import { unary } from './support.js';

/** Like a native back end: blocks are addresses in one arena, and work waits in a stream until it is flushed. */
class ArenaBackend {
  name = 'arena';
  description = 'one array';
  maxTensorBytes = 1024;
  words = new Uint32Array(4096);
  floats = new Float32Array(this.words.buffer);
  stream = [];
  top = 0;
  blocks = 0;

  execute(_operator, work) {
    work();
  }
  allocate(bytes) {
    this.blocks++;
    this.top += bytes / 4;
    return { address: this.top - bytes / 4 };
  }
  upload(words) {
    const block = this.allocate(words.byteLength);
    this.stream.push(() => this.words.set(words, block.address));
    return block;
  }
  zero({ address }, bytes) {
    this.stream.push(() => this.words.fill(0, address, address + bytes / 4));
  }
  copy(from, to, bytes) {
    this.stream.push(() => this.words.copyWithin(to.address, from.address, from.address + bytes / 4));
  }
  release() {
    this.blocks--;
  }
  async read({ address }, bytes) {
    this.flush();
    return this.words.slice(address, address + bytes / 4);
  }
  flush() {
    for (const work of this.stream.splice(0)) work();
  }
  async sync() {
    this.flush();
  }
  dispose() {}
}

function arenaKernel(combine) {
  return {
    backend: 'arena',
    dtypes: ['f32'],
    variant: 'loop',
    run({ context, inputs, outputs }) {
      const { floats, stream } = backendOf(context);
      const [a, b, out] = [inputs.a, inputs.b, outputs.out].map((tensor) => memoryOf(tensor).address);
      stream.push(() => {
        for (let at = 0; at < outputs.out.size; at++) floats[out + at] = combine(floats[a + at], floats[b + at]);
      });
    },
  };
}

describe('a third back end', () => {
  test('runs and differentiates the operators that it has kernels for', async () => {
    onTestFinished(addOperator.register(arenaKernel((a, b) => a + b)));
    const backend = new ArenaBackend();
    const ctx = await createContext({ backend });
    const results = ctx.scope(() => {
      const x = ctx.tensor([1, 2], [2]);
      const { output, pullback } = vjp((y) => reshape(add(add(y, y), y), [2, 1]), [x]);
      return [output, pullback(ctx.tensor([10, 20], [2, 1]))[0], add(x, x, { out: x })];
    });
    expect(ctx.backend).toBe('arena');
    expect((await Promise.all(results.map(valuesOf))).flat()).toEqual([3, 6, 30, 60, 2, 4]);
    expect(backend.blocks).toBe(3);
  });

  test('a variant must be a name', async () => {
    const ctx = await createContext({ backend: new ArenaBackend() });
    const select = () => addOperator.select(ctx, { dtype: 'f32', variant: Symbol() });
    expect(select).toThrow(wgopsError('INVALID_ARGUMENT', /^add: variant must be/));
  });

  test("never falls back to another's kernels, and lists those that exist", async () => {
    const x = (await createContext({ backend: new ArenaBackend() })).zeros([2]);
    expect(() => add(x, x)).toThrow(
      wgopsError('NO_KERNEL', /^add: there is no kernel for arena\/f32\/dense; .*wgsl\/f32.*cpu\/f32/),
    );
  });
});

describe('a new kernel', async () => {
  const ctx = await contextForTests('cpu');
  const constant = (value, more) => ({
    backend: 'cpu',
    dtypes: ['f32'],
    variant: `always ${value}`,
    run: ({ outputs }) => storeElements(outputs.out, [value]),
    ...more,
  });
  const x = ctx.tensor([3], [1]);

  test('is preferred for its own key until it is removed', async () => {
    const remove = multiplyOperator.register(constant(7));
    const half = ctx.tensor([3], [1], 'f16');
    const results = [multiply(x, x), multiply(half, half)];
    remove();
    expect((await Promise.all([...results, multiply(x, x)].map(valuesOf))).flat()).toEqual([7, 9, 9]);
  });

  test('is passed over if the device cannot run it or its layout differs, and forcing it says why', () => {
    const kernels = [constant(1, { obstacle: () => 'it needs wings' }), constant(2, { layout: 'coo' }), constant(3)];
    const operator = new Operator({ name: 'pick', kernels });
    expect(operator.select(ctx, { dtype: 'f32' }).variant).toBe('always 3');
    expect(operator.select(ctx, { dtype: 'f32', layout: 'coo' }).variant).toBe('always 2');
    expect(() => operator.select(ctx, { dtype: 'f32', variant: 'always 1' })).toThrow(wgopsError('NO_KERNEL', /wings/));
  });

  test('may decline a call, which the next variant then gets, and forcing it says why', async () => {
    const declines = ({ attributes }) => (attributes > 64 ? 'it takes up to 64' : undefined);
    const operator = new Operator({ name: 'pick', kernels: [constant(1, { declines }), constant(2)] });
    const call = (attributes, variant) => ({ dtype: 'f32', variant, inputs: {}, outputs: { out: x }, attributes });
    expect(await valuesOf(operator.run(ctx, call(64)).out)).toEqual([1]);
    expect(await valuesOf(operator.run(ctx, call(65)).out)).toEqual([2]);
    for (const method of ['check', 'run']) {
      expect(() => operator[method](ctx, call(65, 'always 1'))).toThrow(wgopsError('NO_KERNEL', /call .*up to 64/));
    }
  });
});

describe("the key 'wgsl'", async () => {
  const [cpu, gpu] = [await contextForTests('cpu'), await contextForTests('webgpu')];
  const kernels = ['wgsl', 'cuda', 'webgpu'].map((backend) => ({ backend, dtypes: ['f32'], variant: backend }));

  test("comes after a back end's own name, and means nothing to one that runs no shaders", () => {
    const operator = new Operator({ name: 'pick', kernels });
    expect(operator.kernelsFor(gpu).map(({ variant }) => variant)).toEqual(['webgpu', 'wgsl']);
    expect(operator.kernelsFor(cpu)).toEqual([]);
  });

  test("is found by a search for 'webgpu', so that a new kernel can hand calls on to it", async () => {
    const general = addOperator.kernels.find(({ backend }) => backend === 'webgpu');
    onTestFinished(addOperator.register({ backend: 'webgpu', dtypes: ['f32'], variant: 'new', run: general.run }));
    expect(await valuesOf(add(gpu.tensor([1, 2], [2]), gpu.tensor([10], [1])))).toEqual([11, 12]);
  });
});

describe.each(['cpu', 'webgpu'])('a new operator on %s', async (target) => {
  const ctx = await contextForTests(target);
  const x = ctx.tensor([1, 2], [2]);
  const slope = (f) => grad((y) => sumTo(f(y), []))(x);
  const triple = ({ context, inputs, outputs }) => {
    add(add(inputs.x, inputs.x, { out: scratch(context, inputs.x.shape, 'f32') }), inputs.x, outputs);
  };
  const gradientOf = (backward) => ({
    uses: () => [],
    backward: ({ cotangents }) => ({ x: backward(cotangents.out) }),
  });

  test('may have a kernel that calls other operators, also while it is differentiated', async () => {
    const operator = unary(
      'triple',
      target,
      triple,
      gradientOf((cotangent) => operator(cotangent)),
    );
    const before = ctx.memory().liveBytes;
    const results = [operator(x), slope(operator)];
    expect(ctx.memory().liveBytes).toBe(before + 16);
    expect((await Promise.all(results.map(valuesOf))).flat()).toEqual([3, 6, 3, 3]);
  });

  test('without a gradient is an error to differentiate, never a zero', () => {
    expect(() => slope(unary('triple', target, triple))).toThrow(wgopsError('NO_GRADIENT', /^triple: /));
  });

  test('has the shape of its gradient checked', () => {
    const operator = unary(
      'triple',
      target,
      triple,
      gradientOf((cotangent) => sumTo(cotangent, [])),
    );
    expect(() => slope(operator)).toThrow(wgopsError('INVALID_SHAPE', /^triple: the shape of the gradient of x/));
  });

  test.each([
    ['flush', () => ctx.flush()],
    ['cachedTensor', () => cachedTensor(ctx, 'key', () => ctx.zeros([1]))],
  ])('may not call %s from its kernel', (name, run) => {
    expect(() => unary('eager', target, run)(x)).toThrow(wgopsError('INVALID_ARGUMENT', RegExp(`^${name}: .*eager`)));
  });
});
