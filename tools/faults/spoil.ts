// Turns a valid call into one that is probably not.
import { sizeOf } from '@wgops/testing';
import { type Draw, isRecord, mapChildren, type PlannedCall, PlannedTensor, tensorsIn } from '@wgops/testing/fuzz';

const NUMBERS = [0, -0, 1, -1, 2, -7, 300, 0.5, Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
const HUGE_NUMBERS = [2 ** 31, -(2 ** 31) - 1, 2 ** 32, 2 ** 32 + 1, 2 ** 53];
const OTHERS = [undefined, null, true, false, '', '1', 'f16', 1n, Symbol('junk'), () => {}, {}, [], [[]], [0], [null]];
const STRANGERS = [new Array(2), new Float32Array(2), new Map(), Object.create(null), { length: 2 }];

const OPTIONS = ['out', 'axis', 'variant', 'misspelt'];

/** These count iterations, so a huge one is valid, and takes for ever. */
const COUNTS = ['powerIters', 'warmupIters'];

function spoilTensor(draw: Draw, tensor: PlannedTensor, others: readonly PlannedTensor[]): unknown {
  const { shape, dtype, values } = tensor;
  const axis = draw.integer(0, shape.length - 1);
  const ways = [
    () => tensor.at('disposed'),
    () => tensor.at('foreign'),
    () => draw.pick(others),
    () => draw.tensor(shape, draw.dtype()),
    () => draw.tensor(draw.shape(0, 3), dtype),
    () => draw.tensor(shape.toSpliced(axis, 1), dtype),
    () => draw.tensor(shape.toSpliced(axis, 0, 1), dtype),
    () => draw.tensor(shape.toSpliced(axis, 1, draw.pick([0, 1, (shape[axis] ?? 0) + 1])), dtype),
  ];
  if (dtype === 'i32' && sizeOf(shape) > 0) {
    const id = draw.pick([-1, 99_999, -99_999, 2 ** 31 - 1, -(2 ** 31)]);
    const stray = (): PlannedTensor =>
      new PlannedTensor(shape, dtype, values.with(draw.integer(0, values.length - 1), id));
    ways.push(stray, stray, stray);
  }
  return draw.pick(ways)();
}

function spoilNode(draw: Draw, node: unknown, key: string, tensors: readonly PlannedTensor[]): unknown {
  const numbers = COUNTS.includes(key) ? NUMBERS : [...NUMBERS, ...HUGE_NUMBERS];
  if (draw.chance(0.6)) {
    if (node instanceof PlannedTensor) return spoilTensor(draw, node, tensors);
    if (typeof node === 'number') return draw.pick([...numbers, node + 1, node - 1, -node]);
    if (Array.isArray(node)) {
      return node.toSpliced(draw.integer(0, node.length), draw.integer(0, 1), ...node.slice(0, draw.integer(0, 1)));
    }
    if (isRecord(node)) return { ...node, [draw.pick(OPTIONS)]: draw.pick([...OTHERS, ...tensors]) };
  }
  return draw.pick([...numbers, ...OTHERS, ...STRANGERS, ...tensors]);
}

/** `planned` with one of its arguments, or something inside one, replaced. */
export function spoil(draw: Draw, planned: PlannedCall): PlannedCall {
  const tensors = tensorsIn(planned);
  const visit = (node: unknown, key: string): unknown => {
    const keys: string[] = [];
    mapChildren(node, (_, at) => keys.push(at));
    if (node !== planned && (keys.length === 0 || draw.chance(0.25))) return spoilNode(draw, node, key, tensors);
    const chosen = draw.pick(keys);
    return mapChildren(node, (child, at) => (at === chosen ? visit(child, at) : child));
  };
  return visit(planned, '') as PlannedCall;
}
