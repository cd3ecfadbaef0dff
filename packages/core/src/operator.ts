import { recordCall } from './autodiff/operator-call.js';
import { isTraced } from './autodiff/trace.js';
import { mergeVerdicts, type Verdict } from './backend.js';
import { type Context, checkFits } from './context.js';
import type { DType } from './dtype.js';
import { argumentError, WgopsError } from './errors.js';
import type {
  Kernel,
  KernelCall,
  KernelKey,
  OperatorCall,
  OperatorGradient,
  Signature,
  Tensors,
} from './operator-types.js';
import { checkTensor, memoryOf, Tensor, type TensorSpec } from './tensor.js';
import { present } from './tree.js';
import { checkCopyTarget } from './webgpu/backend.js';

/** A call that has passed its checks. */
interface AdmittedCall<S extends Signature> {
  readonly kernel: Kernel<S>;
  /** The inputs that are there. */
  readonly sources: readonly Tensor[];
  readonly isDifferentiated: boolean;
}

type Specs = Readonly<Record<string, TensorSpec | undefined>>;

/** A named computation with its kernels and its gradient. Public functions check their arguments, then run one. */
export class Operator<S extends Signature> {
  /** The name in error messages. */
  readonly name: string;
  /** The gradient. Without one, differentiating through the operator is an error. */
  readonly gradient?: OperatorGradient<S>;
  private registered: readonly Kernel<S>[];

  constructor(definition: { name: string; kernels: readonly Kernel<S>[]; gradient?: OperatorGradient<S> }) {
    this.name = definition.name;
    this.registered = definition.kernels;
    this.gradient = definition.gradient;
  }

  /** The kernels, in order of preference. */
  get kernels(): readonly Kernel<S>[] {
    return this.registered;
  }

  /** Adds a kernel, preferred to those with the same key. Returns the function that removes it. */
  register(kernel: Kernel<S>): () => void {
    this.registered = [kernel, ...this.kernels];
    return () => {
      this.registered = this.kernels.filter((other) => other !== kernel);
    };
  }

  /** The kernel that a call with this key runs. */
  select(context: Context, { dtype, layout = 'dense', variant, caller = this.name }: KernelKey): Kernel<S> {
    if (variant !== undefined && typeof variant !== 'string') {
      throw argumentError('INVALID_ARGUMENT', caller, 'variant', 'the name of a kernel', variant);
    }
    let obstacle: string | undefined;
    for (const kernel of this.kernels) {
      if (kernel.backend !== context.backend || (kernel.layout ?? 'dense') !== layout) continue;
      if (!kernel.dtypes.includes(dtype) || (variant ?? kernel.variant) !== kernel.variant) continue;
      const own = kernel.obstacle?.(context);
      if (own === undefined) return kernel;
      obstacle ??= own;
    }
    const wanted = `${context.backend}/${dtype}/${layout}${variant === undefined ? '' : ` (${variant})`}`;
    const keys = this.kernels.map((k) => `${k.backend}/${k.dtypes.join('|')}/${k.layout ?? 'dense'} (${k.variant})`);
    const detail = obstacle
      ? `this device cannot run the kernel for ${wanted}: ${obstacle}`
      : `there is no kernel for ${wanted}`;
    throw new WgopsError('NO_KERNEL', caller, `${detail}; the kernels are ${keys.join(', ')}`);
  }

  /**
   * Throws if `run` would refuse the call, and queues nothing. It is for a function that must queue other work to
   * make some of the inputs, which it leaves out here.
   */
  check(
    context: Context,
    call: Omit<OperatorCall<S>, 'inputs' | 'attributes'> & { inputs: Partial<S['inputs']> },
  ): void {
    this.admit(context, call);
    for (const [, { shape, dtype }] of present(call.outputs as Specs)) {
      checkFits(call.caller ?? this.name, context, shape, dtype);
    }
  }

  /** Queues one call, and records it if it is being differentiated. */
  run(context: Context, call: OperatorCall<S>): S['outputs'] {
    const { kernel, sources, isDifferentiated } = this.admit(context, call);
    const into = call.into as Tensors | undefined;
    const results: Record<string, Tensor> = {};
    const { rehearsed } = context;
    // In a warm-up, only a back end that can keep a kernel from taking effect is given one.
    const runs = !rehearsed || context.engine.warmUp !== undefined;
    let verdict: Verdict;
    try {
      verdict = context.execute(call.caller ?? this.name, () => {
        const specs = call.outputs as Specs;
        for (const name in specs) {
          const [spec, target] = [specs[name], into?.[name]];
          if (!spec) continue;
          // An update in place that the kernel cannot make goes through a new block.
          results[name] = target && (!runs || canWrite(kernel, target, sources)) ? target : context.allocate(spec);
        }
        if (runs) runKernel(kernel, { context, inputs: call.inputs, outputs: results, attributes: call.attributes });
        if (into) deliver(results, into);
      });
    } catch (error) {
      for (const name in results) if (results[name] !== into?.[name]) results[name].dispose();
      throw error;
    }
    if (!rehearsed) markWritten(results, into, sources, verdict);
    if (isDifferentiated) recordCall(this, call, results, kernel.variant);
    return results;
  }

  private admit(context: Context, call: Parameters<Operator<S>['check']>[1]): AdmittedCall<S> {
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
    for (const [, target] of targets) {
      if (context.backend === 'webgpu' && !canWrite(kernel, target, sources)) checkCopyTarget(caller, memoryOf(target));
    }
    return { kernel, sources, isDifferentiated };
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

/** Gives the results the verdicts of the call and of its inputs, and those that were overwritten a new version. */
function markWritten(
  results: Record<string, Tensor>,
  into: Tensors | undefined,
  sources: readonly Tensor[],
  own: Verdict,
): void {
  let inherited: Verdict;
  for (const { storage } of sources) inherited = mergeVerdicts(inherited, storage.verdict);
  const verdict = mergeVerdicts(inherited, own);
  for (const name in results) {
    results[name].storage.verdict = verdict;
    if (into?.[name]) results[name].markOverwritten();
  }
}

/** Moves the results that the kernel could not write in place to the caller's tensors. */
function deliver(results: Record<string, Tensor>, into: Tensors): void {
  for (const [name, target] of present(into)) {
    const result = results[name];
    if (result === target) continue;
    target.context.engine.copy(memoryOf(result), memoryOf(target), target.byteLength);
    result.dispose();
    results[name] = target;
  }
}

function canWrite(
  { inPlace }: Pick<Kernel<Signature>, 'inPlace'>,
  target: Tensor,
  sources: readonly Tensor[],
): boolean {
  return sources.every(
    ({ storage, size, dtype }) =>
      storage !== target.storage || (inPlace && size === target.size && dtype === target.dtype),
  );
}

/** For kernels: a tensor with any contents, freed when the kernel returns. */
export function scratch<D extends DType>(context: Context, shape: readonly number[], dtype: D): Tensor<D> {
  return context.allocate({ shape, dtype });
}
