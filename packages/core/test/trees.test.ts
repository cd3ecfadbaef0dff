import { add, cast, customGradient, grad, mapTensors, sumTo, tensorsOf, vjp } from '@wgops/core';
import { valuesOf } from '@wgops/testing';
import { contextForTests, wgopsError } from '@wgops/testing/vitest';
import { describe, expect, test } from 'vitest';
import { multiply } from './multiply.js';

const ctx = await contextForTests('cpu');
const [a, b, c] = [1, 2, 3].map((length) => ctx.zeros([length]));
const model = { name: 'model', layers: [{ a, b }, { c }], bias: undefined };

test("a tree's tensors and its gradient's are listed in one order", () => {
  const gradients = grad(({ layers }) => add(sumTo(layers[1].c, []), sumTo(layers[0].a, [])))(model);
  expect(tensorsOf(model).map(({ size }) => size)).toEqual([1, 2, 3]);
  expect(tensorsOf(gradients).map(({ size }) => size)).toEqual([1, 2, 3]);
});

test('mapTensors keeps the form and the other leaves, and counts as tensorsOf does', () => {
  const seen = [];
  const halves = mapTensors(model, (x, index) => {
    seen[index] = x.size;
    return cast(x, 'f16');
  });
  expect(seen).toEqual([1, 2, 3]);
  expect(JSON.stringify(halves, (_, leaf) => (leaf?.dtype ? `${leaf}` : leaf))).toBe(
    '{"name":"model","layers":[{"a":"f16[1]","b":"f16[2]"},{"c":"f16[3]"}]}',
  );
  expect(() => mapTensors(model, 'f16')).toThrow(wgopsError('INVALID_ARGUMENT', /replace must be a function/));
});

test('a tree that holds itself is refused by name', () => {
  const tree = { children: [] };
  tree.children.push(tree);
  expect(() => tensorsOf(tree)).toThrow(wgopsError('INVALID_ARGUMENT', /holds itself/));
  expect(() => mapTensors(tree, (x) => x)).toThrow(wgopsError('INVALID_ARGUMENT', /holds itself/));
});

describe('beyond arrays and plain objects', () => {
  const vector = (...values) => ctx.tensor(values, [values.length]);
  const valuesIn = (tree) => Promise.all(tensorsOf(tree).map(valuesOf));

  class Scale {
    context = ctx;
    activation = (x) => x;
    constructor(public weight) {}
    apply(x) {
      return this.activation(multiply(this.weight, x));
    }
    [Symbol.dispose]() {}
  }

  class Named extends Map {
    title = 'named';
  }

  class Layers extends Array {
    first() {
      return this[0];
    }
  }

  const key = Symbol('key');

  test.each([
    ['a class instance', (w) => new Scale(w), (layer) => layer.weight],
    ['a frozen instance in another', (w) => Object.freeze(new Scale(new Scale(w))), (layer) => layer.weight.weight],
    ['a Map', (w) => new Map([['w', w]]), (map) => map.get('w')],
    ['a subclass of Map', (w) => new Named([[7, { w }]]), (map) => map.title && map.get(7).w],
    ['a subclass of Array', (w) => Layers.of(w), (layers) => layers.first()],
    ['a Set', (w) => new Set([w]), (set) => [...set][0]],
    ['a field named by a symbol', (w) => ({ [key]: w }), (object) => object[key]],
  ])('a tensor in %s is an input, an output and a result like any other', async (_, wrap, unwrap) => {
    const weights = { bias: vector(1), part: wrap(vector(3)) };
    const gradient = grad(({ bias, part }) => sumTo(add(bias, multiply(unwrap(part), unwrap(part))), []))(weights);
    expect(await valuesIn(weights)).toEqual([[1], [3]]);
    expect(await valuesIn(gradient)).toEqual([[1], [6]]);
    expect(await valuesOf(unwrap(gradient.part))).toEqual([6]);
    expect(gradient.part.constructor).toBe(weights.part.constructor);

    const { output, pullback } = vjp((x) => wrap(multiply(x, x)), [vector(3)]);
    expect(await valuesIn([output, pullback(wrap(vector(10)))])).toEqual([[9], [60]]);

    const square = customGradient({
      name: 'square',
      forward: (part) => ({
        output: multiply(unwrap(part), unwrap(part)),
        saved: wrap(add(unwrap(part), unwrap(part))),
      }),
      backward: (cotangent, slope) => [wrap(multiply(cotangent, unwrap(slope)))],
    });
    expect(await valuesIn(grad(square)(wrap(vector(4))))).toEqual([[8]]);
  });

  test('a copy has its methods and its other fields, and the original is left alone', async () => {
    const layer = new Scale(vector(3));
    expect(await valuesIn(grad((own) => own.apply(vector(5)))(layer))).toEqual([[5]]);
    const doubled = mapTensors(layer, (x) => add(x, x));
    expect(doubled.context).toBe(ctx);
    expect(await valuesIn([doubled, layer].map((each) => each.apply(vector(1))))).toEqual([[6], [3]]);
  });

  class Prepared {
    ids = ctx.tensor([7], [1], 'i32');
    [Symbol.dispose]() {}
  }

  test('an instance without tensors, and a resource without floats, are leaves', () => {
    const cyclic = new Scale(null);
    cyclic.weight = cyclic;
    const leaves = [cyclic, new Map([[1, 2]]), new Prepared(), ctx, ctx.createScope()];
    const [, ...mapped] = mapTensors([a, ...leaves], (x) => x);
    expect(mapped.map((leaf, at) => leaf === leaves[at])).toEqual(leaves.map(() => true));
    expect(tensorsOf(leaves)).toEqual([]);
  });

  test('a pullback holds a resource that was saved', async () => {
    const f = customGradient({
      name: 'f',
      forward: (x) => ({ output: x, saved: new Prepared() }),
      backward: (_, { ids }) => [cast(ids, 'f32')],
    });
    expect(await valuesIn(grad(f)(vector(1)))).toEqual([[7]]);
  });

  class Arrow {
    weight = a;
    apply = (x) => multiply(this.weight, x);
  }

  class Bound extends Scale {
    apply = super.apply.bind(this);
  }

  class Private extends Scale {
    #bias = a;
    apply(x) {
      return add(super.apply(x), this.#bias);
    }
  }

  const withParent = new Scale(a);
  withParent.child = new Scale(withParent);

  test.each([
    [new Arrow(), /^grad: inputs\[0\].part cannot be copied, since its field apply is bound/],
    [new Map([['x', new Bound(a)]]), /inputs\[0\].part.get\("x"\) cannot be copied, since its field apply is bound/],
    [[new Private(a)], /inputs\[0\].part\[0\] cannot be copied, since it has the private member #bias/],
    [Object.assign(() => {}, { a }), /inputs\[0\].part is a function with a tensor among its properties/],
    [Object.assign(new Map(), { a }), /inputs\[0\].part is a Map with a tensor among/],
    [Object.assign([b], { a }), /inputs\[0\].part is an array with a tensor among/],
    [withParent, /holds itself at inputs\[0\].part.child.weight$/],
  ])('what would lose its gradient is refused with its path: %#', (part, message) => {
    expect(() => grad(({ a }) => a)({ a, part })).toThrow(wgopsError('INVALID_ARGUMENT', message));
  });

  test.each([
    [new Map([['x', a]]), { x: a }, /cotangent must be a Map/],
    [new Map([['x', a]]), new Map([['y', a]]), /cotangent.get\("y"\) must be absent/],
    [new Set([a, b]), new Set([b]), /the size of cotangent must be 2, got 1/],
    [{ a }, a, /cotangent must be an object/],
  ])('a cotangent of another form is refused: %#', (tree, cotangent, message) => {
    expect(() => vjp((same) => same, [tree]).pullback(cotangent)).toThrow(wgopsError('INVALID_ARGUMENT', message));
  });
});

test('more inputs than a call can take are refused, and the same in one array are not', () => {
  const many = new Array(2 ** 15 + 1).fill(a);
  expect(() => vjp((x) => x, many)).toThrow(wgopsError('TOO_LARGE', /number of inputs must be at most 32768/));
  expect(ctx.scope(() => grad((xs) => xs[0])(many).length)).toBe(many.length);
});
