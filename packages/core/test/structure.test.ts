import { add, grad, mapTensors, stopGradient, sumTo, type Tensor } from '@wgops/core';
import { raiseFault, Structure, Structured } from '@wgops/core/kernel';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { expect, test, vi } from 'vitest';
import { leakFreeVectors, unary } from './support.js';

const ctx = await contextForTests('cpu');
const vector = leakFreeVectors(ctx);

class Labels extends Structure {
  constructor(readonly labels: Tensor) {
    super(ctx, [labels]);
  }
}

class Labelled extends Structured {
  constructor(
    readonly structure: Labels,
    values: Tensor,
  ) {
    super(structure, values);
  }

  protected around(values: Tensor): Labelled {
    return new Labelled(this.structure, values);
  }
}

const make = () => ctx.scope(() => new Labelled(new Labels(ctx.tensor([7, 8], [2], 'i32')), ctx.tensor([1, 2], [2])));

test('a structure lasts until the last handle on its values or on its own tensors has gone', () => {
  const first = make();
  const { structure } = first;
  const holders = [first, stopGradient(first.values), stopGradient(structure.labels)];
  for (const holder of holders) {
    expect(structure.labels.disposed).toBe(false);
    holder.dispose();
  }
  expect([structure.disposed, structure.labels.disposed]).toEqual([true, true]);
});

test('returning one holder from a scope does not save the others', () => {
  let other: Labelled;
  const result = ctx.scope(() => {
    other = make();
    return mapTensors(other, (values) => add(values, values));
  });
  expect([other.values.disposed, result.structure.disposed]).toEqual([true, false]);
  result.dispose();
});

test('what is derived is made once, outlives scopes, and goes with the structure', () => {
  const owner = make();
  const { structure } = owner;
  const derive = vi.fn(() => ({
    twice: add(structure.labels, structure.labels),
    child: new Labels(ctx.zeros([1], 'i32')),
  }));
  ctx.scope(() => void structure.derive('key', derive));
  const { twice, child } = structure.derive('key', derive);
  expect([derive.mock.calls.length, twice.disposed]).toEqual([1, false]);
  const onChild = new Labelled(child, ctx.zeros([1]));
  owner.dispose();
  expect([twice.disposed, child.disposed]).toEqual([true, false]);
  onChild.dispose();
  expect(child.disposed).toBe(true);
});

test.each([
  ['a tensor', (tensor) => tensor],
  ['a structure', (tensor) => new Labels(tensor)],
])('%s that met a fault is derived again', async (_, wrap) => {
  const owner = make();
  const faulty = unary('faulty', 'cpu', ({ context }) => raiseFault(context, 'OUT_OF_MEMORY', 'no room'));
  owner.structure.derive('key', () => ({ part: wrap(faulty(vector(1))) }));
  await expect(ctx.sync()).rejects.toEqual(wgopsError('OUT_OF_MEMORY'));
  const { part } = owner.structure.derive('key', () => ({ part: ctx.tensor([5], [1]) }));
  expect(await valuesOf(part)).toEqual([5]);
  owner.dispose();
});

test('a gradient has the structure of its input', async () => {
  const input = make();
  const gradient = grad(({ values }) => sumTo(add(values, values), []))(input);
  input.dispose();
  expect(gradient.structure).toBe(input.structure);
  expect(await Promise.all([gradient.values, gradient.structure.labels].map(valuesOf))).toEqual([
    [2, 2],
    [7, 8],
  ]);
  gradient.dispose();
});
