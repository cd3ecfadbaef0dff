import type { Context, DType, Shape, Tensor } from '@wgops/core';
import { afterEach, beforeEach, expect } from 'vitest';

export interface Tools {
  /** Calls `work`, and frees what it makes when the test ends. */
  run<T>(work: () => T): T;
  floats(values: ArrayLike<number>, shape?: Shape, dtype?: DType): Tensor<'f32'>;
  ids(values: ArrayLike<number>, shape?: Shape): Tensor<'i32'>;
}

/** Gives each test a scope. A test fails if it leaves a fault unreported, or memory that the scope does not own. */
export function toolsFor(context: Context): Tools {
  let scope = context.createScope();
  beforeEach(() => {
    scope = context.createScope();
  });
  afterEach(async () => {
    scope.dispose();
    await context.sync();
    expect(context.memory().liveBytes).toBe(0);
  });
  const run = <T>(work: () => T): T => scope.run(work);
  return {
    run,
    floats: (values, shape = [values.length], dtype = 'f32') =>
      run(() => context.tensor(values, shape, dtype as 'f32')),
    ids: (values, shape = [values.length]) => run(() => context.tensor(values, shape, 'i32')),
  };
}
