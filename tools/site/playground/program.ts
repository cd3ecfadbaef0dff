/** The form's choices, by the names of its controls. */
export type Settings = Readonly<Record<string, string>>;

/** A whole program that makes the page's plan, and times attention on the inputs of measure.ts. */
export function programOf(mask: string, { ranks, solver, heads, size, dtype }: Settings): string {
  return `// npm install @wgops/core @wgops/cp-balance @wgops/elementwise @wgops/flashmask webgpu
// Save this as run.mjs, then: node run.mjs
import { createContext } from '@wgops/core';
import { planBalance } from '@wgops/cp-balance';
import { randomNormal } from '@wgops/elementwise';
import { flashmaskBackward, flashmaskForward, masks } from '@wgops/flashmask';

const mask = ${mask};
const plan = planBalance(mask, { ranks: ${ranks}, solver: '${solver}' });
console.log(\`The busiest rank has \${plan.imbalance.toFixed(2)}× the mean load.\`);

const ctx = await createContext({ backend: 'webgpu' });
const shape = [1, mask.keyLength, ${heads}, ${size}]; // batch, tokens, heads, head size
const [q, k, v, dOut] = [0, 1, 2, 3].map((seed) => randomNormal(ctx, shape, { seed, dtype: '${dtype}' }));
const { out, lse } = flashmaskForward(q, k, v, { mask });
const passes = {
  Forward: () => flashmaskForward(q, k, v, { mask }),
  Backward: () => flashmaskBackward({ q, k, v, out, lse, dOut }, { mask }),
};
for (const [name, pass] of Object.entries(passes)) {
  let milliseconds = 0;
  // Earlier rounds compile the shaders and raise the GPU's clock.
  for (let calls = 1; calls <= 2 || milliseconds * calls < 1000; calls *= 2) {
    const start = performance.now();
    for (let call = 0; call < calls; call++) ctx.scope(() => void pass());
    await ctx.sync();
    milliseconds = (performance.now() - start) / calls;
  }
  console.log(\`\${name}: \${milliseconds.toFixed(3)} ms\`);
}
ctx.dispose();
`;
}
