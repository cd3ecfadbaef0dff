import { recordCall } from './autodiff/operator-call.js';
import { isTraced } from './autodiff/trace.js';
import { mergeVerdicts } from './backend.js';
import type { Context } from './context.js';
import type { DType } from './dtype.js';
import { WgopsError } from './errors.js';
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

/** A call that has passed its checks, without the inputs and results that are absent. */
interface AdmittedCall<S extends Signature> {
  readonly kernel: Kernel<S>;
  readonly sources: readonly Tensor[];
  readonly specs: ReadonlyMap<string, TensorSpec>;
  readonly into: ReadonlyMap<string, Tensor>;
  readonly isDifferentiated: boolean;
}

/** A named computation with its kernels and its gradient. Public functions check their arguments, then run one. */
export class Operator<S extends Signature> {
  /** The name in error messages. */
  readonly name: string;
  /** The kernels, in order of preference. */
  kernels: readonly Kernel<S>[];
  /** The gradient. Without one, differentiating through the operator is an error. */
  readonly gradient?: OperatorGradient<S>;

  constructor(definition: { name: string; kernels: readonly Kernel<S>[]; gradient?: OperatorGradient<S> }) {
    this.name = definition.name;
    this.kernels = definition.kernels;
    this.gradient = definition.gradient;
  }

  /** Adds a kernel, preferred to those with the same key. Returns the function that removes it. */
  register(kernel: Kernel<S>): () => void {
    this.kernels = [kernel, ...this.kernels];
    return () => {
      this.kernels = this.kernels.filter((other) => other !== kernel);
    };
  }

  /** The kernel that a call with this key runs. */
  select(context: Context, { dtype, layout = 'dense', variant, caller = this.name }: KernelKey): Kernel<S> {
    const candidates = this.kernels.filter(
      (kernel) =>
        kernel.backend === context.backend &&
        kernel.dtypes.includes(dtype) &&
        (kernel.layout ?? 'dense') === layout &&
        (variant ?? kernel.variant) === kernel.variant,
    );
    const chosen = candidates.find((kernel) => kernel.obstacle?.(context) === undefined);
    if (chosen) return chosen;
    const wanted = `${context.backend}/${dtype}/${layout}${variant === undefined ? '' : ` (${variant})`}`;
    const keys = this.kernels.map((k) => `${k.backend}/${k.dtypes.join('|')}/${k.layout ?? 'dense'} (${k.variant})`);
    const detail = candidates.length
      ? `this device cannot run the kernel for ${wanted}: ${candidates[0].obstacle?.(context)}`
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
  }

  /** Queues one call, and records it if it is being differentiated. */
  run(context: Context, call: OperatorCall<S>): S['outputs'] {
    const { caller = this.name } = call;
    const { kernel, sources, specs, into, isDifferentiated } = this.admit(context, call);
    const outputs = context.scope(() => {
      const results: Record<string, Tensor> = {};
      const own = context.execute(caller, () => {
        for (const [name, spec] of specs) {
          // An update in place that the kernel cannot make goes through a new block.
          const target = into.get(name);
          results[name] = target && canWrite(kernel, target, sources) ? target : context.allocate(spec);
        }
        kernel.run({ context, inputs: call.inputs, outputs: results, attributes: call.attributes } as KernelCall<S>);
        for (const [name, target] of into) {
          if (results[name] === target) continue;
          context.engine.copy(memoryOf(results[name]), memoryOf(target), target.byteLength);
          results[name] = target;
        }
      });
      const verdict = mergeVerdicts([...sources.map((source) => source.storage.verdict), own]);
      for (const result of Object.values(results)) result.storage.verdict = verdict;
      for (const target of into.values()) target.storage.version++;
      return results;
    });
    if (isDifferentiated) recordCall(this, call, outputs, kernel.variant);
    return outputs;
  }

  private admit(context: Context, call: Parameters<Operator<S>['check']>[1]): AdmittedCall<S> {
    const kernel = this.select(context, call);
    const { caller = this.name } = call;
    const inputs = present(call.inputs as Tensors);
    for (const [name, input] of inputs) checkTensor(caller, name, input, { context });
    const specs = new Map(present(call.outputs as Record<string, TensorSpec | undefined>));
    const into = new Map(present((call.into ?? {}) as Tensors));
    const sources = inputs.map(([, input]) => input);
    // A call that a kernel makes is covered by the gradient of that kernel's operator.
    const isDifferentiated =
      !context.executing && [...sources, ...into.values()].some((x) => x instanceof Tensor && isTraced(x));
    this.checkDestinations(caller, context, into, specs, isDifferentiated);
    return { kernel, sources, specs, into, isDifferentiated };
  }

  private checkDestinations(
    caller: string,
    context: Context,
    into: ReadonlyMap<string, Tensor>,
    specs: ReadonlyMap<string, TensorSpec>,
    isDifferentiated: boolean,
  ): void {
    const refuse = (detail: string): Error => new WgopsError('INVALID_ARGUMENT', caller, detail);
    for (const [name, target] of into) {
      const spec = specs.get(name);
      if (!spec) throw refuse(`${name} must be absent, since this call has no such result`);
      checkTensor(caller, name, target, { context, shape: spec.shape, dtypes: [spec.dtype] });
      if (isDifferentiated) throw refuse(`${name} must be absent in a call that is being differentiated`);
    }
    if (new Set([...into.values()].map((target) => target.storage)).size < into.size) {
      throw refuse(`${[...into.keys()].join(', ')} must not share memory`);
    }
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
