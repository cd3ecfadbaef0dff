// Makes many mixed calls and prints the memory before and after. It disposes of no context and never calls `exit`.
import { createContext, WgopsError } from '@wgops/core';
import { heldBytes } from '@wgops/testing';
import { free, hasGradient, Stage } from '@wgops/testing/fuzz';
import { pollGently } from '../gentle-polling.js';
import { drawFor, operatorsNamed, sampleOf } from './entries.js';
import { partsOf } from './observe.js';
import { spoil } from './spoil.js';

const CALLS = 10_000;

/** Some of each package, and all that keep tensors from call to call. */
const OPERATORS = `core/cast core/sumTo cp-balance/shard elementwise/adamW elementwise/lerp elementwise/rotary
  flashmask/flashmaskAttention indexing/embedding indexing/nonzero linalg/sum mask/tileKinds norm/rmsNorm
  norm/SpectralNormalizer sparse/matmul`;

pollGently(0.2);
const context = await createContext({ backend: 'webgpu' });
const foreign = await createContext({ backend: 'cpu' });
const draw = drawFor('soak', false);
const samples = operatorsNamed(OPERATORS.split(/\s+/)).map((entry) => sampleOf(entry).planned);
const spoiled = samples.flatMap((planned) => draw.list(3, () => spoil(draw, planned)));
const calls = [...samples, ...spoiled];
const firstBits = new Map<string, string>();
const counts = { results: 0, refusals: 0, faults: 0, checked: 0 };

function count(kind: 'refusals' | 'faults'): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof WgopsError) || error.code === 'DEVICE_ERROR') throw error;
    counts[kind]++;
  };
}

/** Whatever else is in flight, a call must give the bits that it gave the first time. */
async function checkBits(key: string, result: unknown): Promise<void> {
  const bits = (await Promise.all(partsOf(result).map((part) => part.readBits()))).join(';');
  if (bits !== (firstBits.get(key) ?? bits)) throw new Error(`${key} gave other bits than before`);
  firstBits.set(key, bits);
  counts.checked++;
}

async function callOnce(): Promise<void> {
  const isSpoiled = draw.chance(0.2);
  const planned = draw.pick(isSpoiled ? spoiled : samples);
  const order = !isSpoiled && hasGradient(planned) && draw.chance(0.2) ? 1 : 0;
  const stage = new Stage(context, planned, foreign);
  try {
    const result = await stage.differentiate(order);
    if (draw.chance(0.02)) context.flush();
    if (draw.chance(0.1)) checkBits(`call ${calls.indexOf(planned)}, order ${order}`, result).catch(count('faults'));
    free(result);
    counts.results++;
  } finally {
    stage.dispose();
  }
}

const before = heldBytes(context);
for (let made = 0; made < CALLS; made += 50) {
  await Promise.all(draw.list(50, () => callOnce().catch(count('refusals'))));
  await context.sync().catch(count('faults'));
}
console.log(JSON.stringify({ ...counts, before, after: heldBytes(context), ...context.memory() }));
