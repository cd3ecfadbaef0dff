import { isTraced } from './autodiff/trace.js';
import { firstError, type PendingError } from './backend.js';
import { type Context, checkFits } from './context.js';
import type { DType } from './dtype.js';
import { argumentError, WgopsError } from './errors.js';
import type {
  Kernel,
  KernelCall,
  KernelKey,
  OperatorCall,
  OperatorGradient,
  ProposedCall,
  Signature,
  Tensors,
} from './operator-types.js';
import { checkTensor, memoryOf, Tensor, type TensorSpec } from './tensor.js';
import { present } from './tree.js';

/** A call that has passed its checks. */
interface CheckedCall<S extends Signature> {
  readonly kernel: Kernel<S>;
  /** The inputs that are there. */
  readonly sources: readonly Tensor[];
  readonly isDifferentiated: boolean;
  /** The caller's tensors that the kernel cannot write to directly. */
  readonly blocked: readonly Tensor[];
}

type Specs = Readonly<Record<string, TensorSpec | undefined>>;

/** A named computation with its kernels and its gradient. Public functions check their arguments, then run one. */
export class Operator<S extends Signature> {
  /** The name in error messages. */
  readonly name: string;
  /** The gradient. Without one, differentiating through the operator is an error. */
  readonly gradient?: OperatorGradient<S>;
  #kernels: readonly Kernel<S>[];
  /** The last answer of `kernelsFor`, which every call asks. */
  #latest: { backend: string; runsShaders: boolean; found: readonly Kernel<S>[] } | undefined;

  constructor(definition: { name: string; kernels: readonly Kernel<S>[]; gradient?: OperatorGradient<S> }) {
    this.name = definition.name;
    this.#kernels = definition.kernels;
    this.gradient = definition.gradient;
  }

  /** The kernels as they were registered, the latest first. */
  get registered(): readonly Kernel<S>[] {
    return this.#kernels;
  }

  /** For a search by a back end's name: the same, and then the `'wgsl'` ones again under `'webgpu'`, which runs them. */
  get kernels(): readonly Kernel<S>[] {
    const shared = this.#kernels.filter(({ backend }) => backend === 'wgsl');
    return [...this.#kernels, ...shared.map((kernel) => ({ ...kernel, backend: 'webgpu' }))];
  }

  /** The kernels that are keyed for the context's back end, in order of preference: its own, and then `'wgsl'`. */
  kernelsFor(context: Context): readonly Kernel<S>[] {
    const { backend, runsShaders } = context;
    const latest = this.#latest;
    if (latest?.backend === backend && latest.runsShaders === runsShaders) return latest.found;
    const keys = runsShaders ? [backend, 'wgsl'] : [backend];
    const found = keys.flatMap((key) => this.#kernels.filter((kernel) => kernel.backend === key));
    this.#latest = { backend, runsShaders, found };
    return found;
  }

  /** Adds a kernel, preferred to those with the same key. Returns the function that removes it. */
  register(kernel: Kernel<S>): () => void {
    this.#kernels = [kernel, ...this.#kernels];
    this.#latest = undefined;
    return () => {
      this.#kernels = this.#kernels.filter((other) => other !== kernel);
      this.#latest = undefined;
    };
  }

  /** The kernel that a call runs. Given only a key, it is the one that a call runs unless that kernel declines it. */
  select(context: Context, call: KernelKey | ProposedCall<S>): Kernel<S> {
    const { dtype, layout = 'dense', variant, caller = this.name } = call;
    if (variant !== undefined && typeof variant !== 'string') {
      throw argumentError('INVALID_ARGUMENT', caller, 'variant', 'the name of a kernel', variant);
    }
    let rejection: readonly [who: string, why: string] | undefined;
    for (const kernel of this.kernelsFor(context)) {
      if ((kernel.layout ?? 'dense') !== layout || !kernel.dtypes.includes(dtype)) continue;
      if (variant !== undefined && variant !== kernel.variant) continue;
      const obstacle = kernel.obstacle?.(context);
      const why = obstacle ?? (kernel.declines && 'attributes' in call ? kernel.declines(call, context) : undefined);
      if (why === undefined) return kernel;
      rejection ??= [obstacle === undefined ? 'call' : 'device', why];
    }
    const wanted = `${context.backend}/${dtype}/${layout}${variant === undefined ? '' : ` (${variant})`}`;
    const keys = this.#kernels.map((k) => `${k.backend}/${k.dtypes.join('|')}/${k.layout ?? 'dense'} (${k.variant})`);
    const detail = rejection
      ? `this ${rejection[0]} cannot run the kernel for ${wanted}: ${rejection[1]}`
      : `there is no kernel for ${wanted}`;
    throw new WgopsError('NO_KERNEL', caller, `${detail}; the kernels are ${keys.join(', ')}`);
  }

  /**
   * Throws if `run` would refuse the call, and queues nothing. It is for a function that must queue other work to
   * make some of the inputs, which it leaves out here. Without `attributes`, no kernel is asked whether it `declines`.
   */
  check(context: Context, call: ProposedCall<S> | Omit<ProposedCall<S>, 'attributes'>): void {
    this.validate(context, call);
    for (const [, { shape, dtype }] of present(call.outputs as Specs)) {
      checkFits(call.caller ?? this.name, context, shape, dtype);
    }
  }

  /** Queues one call, and records it if it is being differentiated. */
  run(context: Context, call: OperatorCall<S>): S['outputs'] {
    const { kernel, sources, isDifferentiated, blocked } = this.validate(context, call);
    const into = call.into as Tensors | undefined;
    const results: Record<string, Tensor> = {};
    const { dryRun } = context;
    // Only a kernel that dispatches shaders can run on tensors that have no memory.
    const runs = !dryRun || context.runsShaders;
    let pendingError: PendingError;
    try {
      pendingError = context.execute(call.caller ?? this.name, () => {
        const specs = call.outputs as Specs;
        for (const name in specs) {
          const [spec, target] = [specs[name], into?.[name]];
          if (!spec) continue;
          // An update in place that the kernel cannot make goes through a new block.
          results[name] = target && !(runs && blocked.includes(target)) ? target : context.allocate(spec);
        }
        if (runs) runKernel(kernel, { context, inputs: call.inputs, outputs: results, attributes: call.attributes });
        if (into) copyToTargets(results, into);
      });
    } catch (error) {
      for (const name in results) if (results[name] !== into?.[name]) results[name].dispose();
      throw error;
    }
    if (!dryRun) markWritten(results, into, sources, pendingError);
    if (isDifferentiated) sources.find(isTraced)?.history[0].trace.recordCall(this, call, results);
    return results;
  }

  private validate(context: Context, call: Parameters<Operator<S>['check']>[1]): CheckedCall<S> {
    const kernel = this.select(context, call);
    const { caller = this.name } = call;
    const inputs = call.inputs as Tensors;
    const sources: Tensor[] = [];
    const rule = { context };
    for (const name in inputs) {
      const input = inputs[name];
      if (input === undefined) continue;
      checkTensor(caller, name, input, rule);
      sources.push(input);
    }
    const targets = call.into ? present(call.into as Tensors) : [];
    // A call that a kernel makes is covered by the gradient of that kernel's operator.
    const isDifferentiated =
      !context.executing && (sources.some(isTraced) || targets.some(([, x]) => x instanceof Tensor && isTraced(x)));
    if (targets.length > 0) checkDestinations(caller, context, targets, call.outputs as Specs, isDifferentiated);
    const blocked = blockedTargets(kernel, targets, sources);
    for (const target of blocked) context.engine.checkCopyTarget?.(caller, memoryOf(target));
    return { kernel, sources, isDifferentiated, blocked };
  }
}

function checkDestinations(
  caller: string,
  context: Context,
  targets: readonly (readonly [string, Tensor])[],
  specs: Specs,
  isDifferentiated: boolean,
): void {
  const refuse = (detail: string): Error => new WgopsError('INVALID_ARGUMENT', caller, detail);
  for (const [name, target] of targets) {
    const spec = specs[name];
    if (!spec) throw refuse(`${name} must be absent, since this call has no such result`);
    checkTensor(caller, name, target, { context, shape: spec.shape, dtypes: [spec.dtype] });
    if (isDifferentiated) throw refuse(`${name} must be absent in a call that is being differentiated`);
  }
  if (new Set(targets.map(([, target]) => target.storage)).size < targets.length) {
    throw refuse(`${targets.map(([name]) => name).join(', ')} must not share memory`);
  }
}

/** Runs a kernel, and frees what it makes. */
function runKernel<S extends Signature>(kernel: Kernel<S>, call: KernelCall<Signature>): void {
  const scope = call.context.createScope();
  try {
    scope.enter(() => kernel.run(call as KernelCall<S>));
  } finally {
    scope.dispose();
  }
}

/** Gives the results the pending errors of the call and of its inputs. Those that were overwritten get a new version. */
function markWritten(
  results: Record<string, Tensor>,
  into: Tensors | undefined,
  sources: readonly Tensor[],
  own: PendingError,
): void {
  let inherited: PendingError;
  for (const { storage } of sources) inherited = firstError(inherited, storage.pendingError);
  const pendingError = firstError(inherited, own);
  for (const name in results) {
    results[name].storage.pendingError = pendingError;
    if (into?.[name]) results[name].markOverwritten();
  }
}

/** Moves the results that the kernel could not write in place to the caller's tensors. */
function copyToTargets(results: Record<string, Tensor>, into: Tensors): void {
  for (const [name, target] of present(into)) {
    const result = results[name];
    if (result === target) continue;
    target.context.engine.copy(memoryOf(result), memoryOf(target), target.byteLength);
    result.dispose();
    results[name] = target;
  }
}

/** The targets that share memory with a source in a way that the kernel does not take. A call may have thousands. */
function blockedTargets(
  { inPlace }: Pick<Kernel<Signature>, 'inPlace'>,
  targets: readonly (readonly [string, Tensor])[],
  sources: readonly Tensor[],
): Tensor[] {
  if (targets.length === 0) return [];
  const byStorage = new Map(targets.map(([, target]) => [target.storage, target]));
  return sources.flatMap(({ storage, size, dtype }) => {
    const target = byStorage.get(storage);
    return target && !(inPlace && size === target.size && dtype === target.dtype) ? [target] : [];
  });
}

/** For kernels: a tensor with any contents, freed when the kernel returns. */
export function scratch<D extends DType>(context: Context, shape: readonly number[], dtype: D): Tensor<D> {
  return context.allocate({ shape, dtype });
}
