import type { GradientCall, OperatorCall, OperatorGradient, Signature } from '../operator-types.js';
import { checkTensor, type Tensor } from '../tensor.js';
import { present } from '../tree.js';
import { isTraced, type Partials, record, recordOpaque, specOf } from './trace.js';

function named<T>(names: readonly string[], values: readonly T[]): Record<string, T> {
  const byName: Record<string, T> = {};
  for (let at = 0; at < names.length; at++) byName[names[at]] = values[at];
  return byName;
}

/** Records one call of an operator. Traces count tensors by position, where gradients know them by name. */
export function recordCall<S extends Signature>(
  operator: { readonly name: string; readonly gradient?: OperatorGradient<S> },
  call: OperatorCall<S>,
  results: Readonly<Record<string, Tensor>>,
): void {
  const { gradient } = operator;
  const name = call.caller ?? operator.name;
  const sources = present(call.inputs);
  const inputs = sources.map(([, input]) => input);
  const outputs = Object.values(results);
  if (!gradient) {
    const why = 'it has no gradient; if it is itself a gradient, the next order is not implemented';
    recordOpaque(name, inputs, outputs, why);
    return;
  }
  const { attributes, variant } = call;
  const differentiated = sources.filter(([, input]) => isTraced(input)).map(([key]) => key);
  const saves = typeof gradient.saves === 'function' ? gradient.saves(attributes, differentiated) : gradient.saves;
  const saved = [...sources, ...Object.entries(results)].filter(([key]) => saves?.includes(key));
  const inputNames = sources.map(([key]) => key);
  const outputNames = Object.keys(results);
  const savedNames = saved.map(([key]) => key);
  const specs = inputs.map(specOf);

  const backward = (cotangents: Partials, held: readonly Tensor[], needed: readonly boolean[]): Partials => {
    const wanted = specs.map((spec, at) => (needed[at] ? spec : undefined));
    const gradients = gradient.backward({
      cotangents: named(outputNames, cotangents),
      saved: named(savedNames, held),
      wanted: named(inputNames, wanted),
      attributes,
      variant,
    } as GradientCall<S>);
    return wanted.map((spec, at) => {
      const result = spec && gradients[inputNames[at]];
      if (!result) return undefined;
      checkTensor(name, `the gradient of ${inputNames[at]}`, result, { shape: spec.shape, dtypes: [spec.dtype] });
      return result;
    });
  };
  record({ name, inputs, outputs, saved: saved.map(([, tensor]) => tensor), backward });
}
