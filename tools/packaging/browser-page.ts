// The script of the page that browser.test.ts opens.
import { add, createContext } from '@wgops/core';

/** What the page computed, for the test to judge. */
export interface PageReport {
  backend: string;
  sum: number[];
}

/** Runs operators on the browser's WebGPU. */
export async function run(): Promise<PageReport> {
  const ctx = await createContext({ backend: 'webgpu' });
  try {
    const sum = add(ctx.tensor([1, 2, 3], [3]), ctx.tensor([10, 20, 30], [3]));
    return { backend: ctx.backend, sum: [...(await sum.read())] };
  } finally {
    ctx.dispose();
  }
}
