// Core's half of replaying a function's work: which memory that work uses, and who may free or overwrite it meanwhile.
import { isTraced } from './autodiff/trace.js';
import { firstError, type PendingError } from './backend.js';
import type { Context } from './context.js';
import { argumentError, checkFunction, WgopsError } from './errors.js';
import { Scope } from './scope.js';
import type { Storage } from './storage.js';
import { checkTensor, cloneOf, memoryOf, nextSerial, type Tensor } from './tensor.js';
import { Tree } from './tree.js';
import { checkOutsideWarmUp } from './warm-up.js';

/** The work that a back end queued during one call. */
export interface RecordedWork {
  /** Queues it again, on the same memory. It runs only inside `execute`. */
  launch(): void;
  dispose(): void;
}

/** Does a captured function's work again. */
export interface Replay<Inputs extends readonly Tensor[], Output> {
  /** Takes tensors of the shapes and dtypes that were captured, and gives new ones. */
  (...inputs: Inputs): Output;
  /** Frees all that it holds. The end of the scope that it was made in does the same. */
  dispose(): void;
  /** The same as `dispose`, for `using`. */
  [Symbol.dispose](): void;
}

/** What capturing a function gives. */
export interface Capture<Inputs extends readonly Tensor[], Output> {
  /** What the function returned. */
  readonly output: Output;
  /** The way to do its work again. */
  readonly replay: Replay<Inputs, Output>;
}

function checkCall(operator: string, context: Context, inputs: readonly Tensor[]): void {
  checkOutsideWarmUp(operator, context);
  context.checkOutsideKernel(operator);
  if (context.onUse)
    throw new WgopsError('INVALID_ARGUMENT', operator, 'a function that is being captured may not call it');
  checkUntraced(operator, inputs);
}

function checkUntraced(operator: string, tensors: readonly Tensor[]): void {
  if (tensors.some(isTraced))
    throw new WgopsError('NO_GRADIENT', operator, 'it has no gradient; differentiate inside f');
}

/** Calls `work`, and gives `scope` a handle on all that it uses. Of those, the ones that are older are returned. */
function holdAll(context: Context, scope: Scope, work: () => void): Map<Tensor, number> {
  const [seen, olderVersions] = [new Set<Storage>(), new Map<Tensor, number>()];
  const first = nextSerial();
  context.onUse = (tensor) => {
    if (seen.has(tensor.storage)) return;
    const isNew = tensor.serial >= first && tensor.storage.handles === 1;
    seen.add(tensor.storage);
    const handle = scope.enter(() => tensor.alias());
    if (!isNew) olderVersions.set(handle, tensor.storage.version);
  };
  try {
    work();
  } finally {
    context.onUse = undefined;
  }
  return olderVersions;
}

/** Calls `f` once, on copies of `inputs`, inside `record`. A replay refills those copies, and copies the results out. */
export function capture<Inputs extends readonly Tensor[], Output>(
  operator: string,
  f: (...inputs: Inputs) => Output,
  inputs: Inputs,
  record: (context: Context, work: () => void) => RecordedWork,
): Capture<Inputs, Output> {
  checkFunction(operator, 'f', f);
  if (!Array.isArray(inputs) || inputs.length === 0) {
    throw argumentError('INVALID_ARGUMENT', operator, 'the inputs', 'an array of tensors', inputs);
  }
  for (const [at, input] of inputs.entries())
    checkTensor(operator, `inputs[${at}]`, input, { context: inputs[0]?.context });
  const { context } = inputs[0];
  checkCall(operator, context, inputs);

  const scope = context.createScope();
  let work: RecordedWork | undefined;
  const dispose = (): void => {
    Scope.disown(replay);
    work?.dispose();
    work = undefined;
    scope.dispose();
  };
  let [slots, older, written]: Tensor[][] = [];
  let results!: Tree<Output>;

  const run = (...given: Inputs): Output => {
    if (!work) throw new WgopsError('DISPOSED', 'replay', 'it has been disposed');
    if (given.length !== slots.length) {
      throw argumentError('INVALID_ARGUMENT', 'replay', 'the number of inputs', `${slots.length}`, given.length);
    }
    for (const [at, { shape, dtype }] of slots.entries()) {
      checkTensor('replay', `inputs[${at}]`, given[at], { context, shape, dtypes: [dtype] });
    }
    checkCall('replay', context, given);
    const own = context.execute('replay', () => {
      for (const [at, slot] of slots.entries())
        context.engine.copy(memoryOf(given[at]), memoryOf(slot), slot.byteLength);
      work?.launch();
    });
    const inherited = new Set([...given, ...older].map(({ storage }) => storage.pendingError));
    const pendingError = [...inherited, own].reduce<PendingError>(firstError, undefined);
    for (const tensor of written) tensor.markOverwritten();
    for (const { storage } of [...written, ...results.tensors]) storage.pendingError = pendingError;
    return context.scope(() => results.map(cloneOf));
  };
  const replay = Object.assign(run, { dispose, [Symbol.dispose]: dispose });

  try {
    slots = scope.run(() => inputs.map(cloneOf));
    let returned!: Output;
    const versions = holdAll(context, scope, () => {
      work = record(context, () => {
        returned = scope.run(() => f(...(slots.map((slot) => slot.alias()) as unknown as Inputs)));
      });
    });
    const tree = new Tree(operator, 'output', returned);
    for (const result of tree.tensors) checkTensor(operator, 'each result of f', result, { context });
    checkUntraced(operator, tree.tensors);
    if (slots.some(({ storage }) => storage.version > 0)) {
      throw new WgopsError('INVALID_ARGUMENT', operator, 'f must not write to its inputs, which are copies');
    }
    results = new Tree(
      operator,
      'output',
      scope.run(() => tree.map<Output>((result) => result.alias())),
    );
    older = [...versions.keys()].filter(({ storage }) => !slots.some((slot) => slot.storage === storage));
    written = older.filter((tensor) => tensor.storage.version !== versions.get(tensor));
    return { output: context.scope(() => results.map(cloneOf)), replay: context.scopes.track(replay) };
  } catch (error) {
    dispose();
    throw error;
  }
}
