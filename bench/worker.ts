// The processes in Node that do a run's work. `harness/child.ts` is the other end.
import { createInterface } from 'node:readline';

/** A module is loaded when it is first called, since jax-js changes the globals. */
const MODULES: Readonly<Record<string, () => Promise<object>>> = {
  ours: () => import('./harness/our-process.js'),
  train: () => import('./train/ours.js'),
  finetune: () => import('./finetune/ours.js'),
  balance: () => import('./balance/planner.js'),
  firstCall: () => import('./attention/first-call-process.js'),
  jaxAttention: () => import('./attention/jax-process.js'),
  jaxTrain: () => import('./train/jax-process.js'),
};

// Standard output is for the answers.
console.log = console.info = console.error;

for await (const line of createInterface({ input: process.stdin })) {
  const { name, args } = JSON.parse(line);
  const [module, member] = name.split('.');
  const answer = await MODULES[module]()
    .then(async (functions) => ({ result: await Reflect.get(functions, member)(args) }))
    // CUDA gives a process no second context.
    .catch((error) => ({ failed: `${error}`, isLast: error?.code === 'DEVICE_LOST' }));
  // JSON has neither NaN nor infinity, and as null an error would pass for none.
  const finite = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isFinite(value) ? Number.MAX_VALUE : value;
  process.stdout.write(`${JSON.stringify(answer, finite)}\n`);
}
process.exit();
