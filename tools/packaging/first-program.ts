// What must work in a project however flashmask was installed there.
import { join } from 'node:path';
import { writeFiles } from '@wgops/testing/vitest';
import { expect, test } from 'vitest';
import { readManifest, root } from '../workspace.js';
import { compile, copiesOfCore, linkDawn, run } from './consumer.js';

// With q = 0, a row's output is the mean of the values that it sees: those of its document, up to its own.
const PROGRAM = `import { createContext, vjp, type Tensor } from '@wgops/core';
import { flashmaskAttention, masks } from '@wgops/flashmask';

const ctx = await createContext();
const mask = masks.causalDocument([2, 1]);
const shape = [1, 3, 1, 1] as const;
const q = ctx.zeros(shape);
const v = ctx.tensor([2, 4, 8], shape);
const { output, pullback } = vjp((v: Tensor<'f32'>) => flashmaskAttention(q, q, v, { mask }), [v]);
const [dv] = pullback(ctx.tensor([1, 1, 1], shape));
console.log(JSON.stringify({ backend: ctx.backend, out: [...(await output.read())], dv: [...(await dv.read())] }));
`;

const near = (values: readonly number[]): unknown[] => values.map((value) => expect.closeTo(value, 5));
const ANSWER = { out: near([2, 3, 8]), dv: near([1.5, 0.5, 1]) };

/** Declares the tests of a project that will have flashmask and core when they run. They build on one another. */
export function testFirstProgram(project: string): void {
  const result = (): unknown => JSON.parse(/^\{.*/m.exec(run(project, [process.execPath, 'right.js']))?.[0] ?? '');

  test('there is one copy of core', () => {
    expect(copiesOfCore(project)).toHaveLength(1);
  });

  test('a strict program compiles, and the same with a wrong dtype does not', () => {
    const wrong = PROGRAM.replace('ctx.zeros(shape)', "ctx.zeros(shape, 'f16')");
    writeFiles(project, { 'right.ts': PROGRAM, 'wrong.ts': wrong });
    const errors = compile(project, ['right.ts', 'wrong.ts']);
    expect(errors[0]).toMatch(/^wrong\.ts\(9,\d+\): error TS2769: No overload matches/);
    expect(errors.filter((error) => !error.startsWith('wrong.ts'))).toEqual([]);
  });

  test('it runs attention and its gradient on the CPU without Dawn, and on WebGPU with it', () => {
    expect(result()).toEqual({ backend: 'cpu', ...ANSWER });
    linkDawn(project);
    expect(result()).toEqual({ backend: 'webgpu', ...ANSWER });
  });

  test('the cp-balance command is there', () => {
    const { version } = readManifest(join(root, 'packages/cp-balance'));
    expect(run(project, ['npm', 'exec', '--offline', '--no', '--', 'cp-balance', '--version'])).toBe(`${version}\n`);
  });
}
