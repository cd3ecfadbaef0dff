// What a planned call does in one context, and whether it keeps the promises that need no second opinion.
import { type Context, type DType, Tensor, WgopsError } from '@wgops/core';
import { backendOf } from '@wgops/core/kernel';
import { SparseTensor } from '@wgops/sparse';
import { compare, heldBytes } from '@wgops/testing';
import { free, mapChildren, type PlannedCall, Stage } from '@wgops/testing/fuzz';

/** One tensor after the call. */
export interface Reading {
  readonly form: string;
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** Or the code of the fault that went into it. */
  readonly values: ArrayLike<number> | string;
}

export interface Observation {
  /** What the call threw, or what `sync` then reported. */
  error?: WgopsError;
  results: Reading[];
  /** The arguments, which a call may have updated. */
  inputs: Reading[];
  problems: string[];
}

/** The dense tensors in a result, with the indices of the sparse ones. */
export function partsOf(tree: unknown, parts: Tensor[] = []): Tensor[] {
  if (tree instanceof Tensor) parts.push(tree);
  else if (!(tree instanceof SparseTensor)) mapChildren(tree, (child) => partsOf(child, parts));
  else {
    const { values, indices, crows, cols } = tree as SparseTensor & Record<'indices' | 'crows' | 'cols', unknown>;
    partsOf(tree.layout === 'coo' ? [values, indices] : [values, crows, cols], parts);
  }
  return parts;
}

/** Counts the calls of a method that return, until the function that it gives is called. */
function countCalls<T extends object>(object: T, method: keyof T): () => number {
  const original = object[method] as (...args: unknown[]) => unknown;
  let count = 0;
  const counted = (...args: unknown[]): unknown => {
    const result = original.apply(object, args);
    count++;
    return result;
  };
  Object.assign(object, { [method]: counted });
  return () => {
    delete object[method];
    return count;
  };
}

/** Makes the call once, after a warm-up, which must leave it nothing to compile. A refusal must queue nothing. */
async function callOnce(stage: Stage, problems: string[]): Promise<unknown> {
  const { context } = stage;
  const isWarm = await context
    .warmUp(() => stage.run())
    .then(
      () => true,
      () => false,
    );
  const compiled = context.backend === 'webgpu' ? countCalls(context.device, 'createShaderModule') : undefined;
  let queued: (() => number) | undefined;
  try {
    return stage.run(stage.tensors, () => {
      queued = countCalls(backendOf(context), 'execute');
    });
  } catch (error) {
    if (queued?.()) problems.push(`work was queued before it threw ${error}`);
    throw error;
  } finally {
    queued?.();
    if (compiled?.() && isWarm) problems.push('it compiled a shader after its warm-up');
  }
}

/** Makes the call with `order` gradients, reads everything, and frees it. */
export async function observe(
  context: Context,
  foreign: Context,
  planned: PlannedCall,
  order: number,
): Promise<Observation> {
  const seen: Observation = { results: [], inputs: [], problems: [] };
  const note = (error: unknown): string => {
    if (!(error instanceof WgopsError)) seen.problems.push(`not one of our errors: ${(error as Error)?.stack}`);
    else if (error.code === 'DEVICE_ERROR') seen.problems.push(error.message);
    seen.error ??= error as WgopsError;
    return (error as WgopsError).code;
  };
  const read = async (tensor: Tensor): Promise<Reading> => {
    return { form: `${tensor}`, dtype: tensor.dtype, shape: tensor.shape, values: await tensor.read().catch(note) };
  };
  const before = heldBytes(context);
  const stage = new Stage(context, planned, foreign);
  let result: unknown;
  let wasRefused = false;
  try {
    result = await (order === 0 ? callOnce(stage, seen.problems) : stage.differentiate(order));
  } catch (error) {
    note(error);
    wasRefused = true;
  }
  const inputs = [...stage.tensors].filter(([{ place }]) => place !== 'disposed');
  seen.results = await Promise.all(partsOf(result).map(read));
  seen.inputs = await Promise.all(inputs.map(([, tensor]) => read(tensor)));
  await Promise.all([context, foreign].map((each) => each.sync().catch(note)));
  for (const [at, { form, values }] of wasRefused ? seen.inputs.entries() : []) {
    if (typeof values === 'string' || compare(values, inputs[at][0]).problem)
      seen.problems.push(`a refusal changed ${form}`);
  }
  free(result);
  stage.dispose();
  if (heldBytes(context) !== before) seen.problems.push(`it leaked ${heldBytes(context) - before} bytes`);
  return seen;
}
