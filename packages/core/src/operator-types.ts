import type { Context } from './context.js';
import type { DType } from './dtype.js';
import type { Tensor, TensorSpec } from './tensor.js';

/** How a tensor's elements are stored. */
export type Layout = 'dense' | 'coo' | 'csr';

/** Tensors by name. An optional one is `undefined` when absent. */
export type Tensors = Readonly<Record<string, Tensor | undefined>>;

/** What an operator's kernels take and give. */
export interface Signature {
  /** The tensors that are read. */
  readonly inputs: Tensors;
  /** The tensors that are written. */
  readonly outputs: Tensors;
  /** Everything else. */
  readonly attributes: unknown;
}

/**
 * What a kernel is given. It must write all of every output, and no output shares memory with another tensor of
 * the call unless the kernel is `inPlace`. Tensors that it makes are freed when it returns.
 */
export type KernelCall<S extends Signature> = S & {
  /** The context that the tensors live in. */
  readonly context: Context;
};

/** One implementation of an operator. */
export interface Kernel<S extends Signature> {
  /** `'wgsl'` for every back end that runs shaders. Or one back end's name, and it then comes before those. */
  readonly backend: string;
  /** The dtypes that it takes. */
  readonly dtypes: readonly DType[];
  /** The layout that it takes; `'dense'` by default. */
  readonly layout?: Layout;
  /** Its name among the kernels with the same key. */
  readonly variant: string;
  /** Whether it also takes an output that shares its memory with inputs of the same size and dtype. */
  readonly inPlace?: boolean;
  /** Why this device cannot run it, if it cannot. */
  obstacle?(context: Context): string | undefined;
  /** Why it does not take this call, if it does not: a head size, say, or an option. The next variant then gets it. */
  declines?(call: ProposedCall<S>, context: Context): string | undefined;
  /** Queues the work. */
  run(call: KernelCall<S>): void;
}

/** What an operator's gradient is given. */
export interface GradientCall<S extends Signature> {
  /** The cotangent of each output. At least one is there, and an absent one is zero. */
  readonly cotangents: Partial<S['outputs']>;
  /** The inputs and outputs that `saves` names. */
  readonly saved: S['inputs'] & S['outputs'];
  /** The shape and dtype of each input whose gradient is wanted. */
  readonly wanted: { readonly [K in keyof S['inputs']]?: TensorSpec };
  /** Those of the forward call. */
  readonly attributes: S['attributes'];
  /** The variant that the forward call asked for, if it named one. */
  readonly variant: string | undefined;
}

/** An operator's gradient. If it is written with operators that have gradients, so are its higher orders. */
export interface OperatorGradient<S extends Signature> {
  /** The operators that `backward` runs. Each needs a kernel for every key that this operator has one for. */
  uses(): readonly AnyOperator[];
  /** The inputs and outputs to keep for `backward`. They may depend on which inputs are being differentiated. */
  readonly saves?:
    | readonly (keyof S['inputs'] | keyof S['outputs'])[]
    | ((
        attributes: S['attributes'],
        differentiated: readonly (keyof S['inputs'] & string)[],
      ) => readonly (keyof S['inputs'] | keyof S['outputs'])[]);
  /** Gives the gradient of each wanted input. It runs in a scope. */
  backward(call: GradientCall<S>): Partial<S['inputs']>;
}

/** What picks a kernel, beside the context's back end. */
export interface KernelKey {
  /** The dtype that the operator works on. */
  readonly dtype: DType;
  /** `'dense'` by default. */
  readonly layout?: Layout;
  /** Forces one variant. By default it is the first that can run the call. */
  readonly variant?: string;
  /** The public function that errors should name, where that is not the operator itself. */
  readonly caller?: string;
}

/** One call of an operator, with arguments that have been checked. */
export interface OperatorCall<S extends Signature> extends KernelKey {
  /** The tensors to read. */
  readonly inputs: S['inputs'];
  /** The shape and dtype of each result. */
  readonly outputs: { readonly [K in keyof S['outputs']]: TensorSpec | Extract<S['outputs'][K], undefined> };
  /** The caller's tensors to write results to, in place of new ones. */
  readonly into?: Partial<S['outputs']>;
  /** Passed on to the kernel and the gradient. */
  readonly attributes: S['attributes'];
}

/** A call that has yet to be queued. `Operator.check` is given one without the inputs that are still to be made. */
export interface ProposedCall<S extends Signature> extends Omit<OperatorCall<S>, 'inputs'> {
  /** The tensors to read. */
  readonly inputs: Partial<S['inputs']>;
}

/** An operator of any signature, as tools that walk the registry see it. */
export interface AnyOperator {
  /** The name in error messages. */
  readonly name: string;
  /** Its kernels, as they were registered. */
  readonly registered: readonly Omit<Kernel<Signature>, 'run' | 'declines'>[];
  /** Those that are keyed for the context's back end, in order of preference. */
  kernelsFor(context: Context): AnyOperator['registered'];
  /** Its gradient, if it has one. */
  readonly gradient?: Pick<OperatorGradient<Signature>, 'uses'>;
}
