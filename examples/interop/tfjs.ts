// Trains a TensorFlow.js model with FlashMask attention as a layer, beside a twin in the operators of tfjs alone.
//
//   npx tsx examples/interop/tfjs.ts
import './node.js';
import '@tensorflow/tfjs-backend-webgpu';
import type { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';
import * as tf from '@tensorflow/tfjs-core';
import { createContext } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import { check } from './check.js';
import { attention } from './tfjs-attention.js';
import { type Attend, buildModel, referenceAttention, WIDTH } from './tfjs-model.js';

const DOCUMENTS = [100, 20, 40];
const mask = masks.causalDocument(DOCUMENTS);
const [BATCH, LENGTH, STEPS] = [2, mask.keyLength, 5];

/** Teaches a model to copy its input. Gives each step's loss, and how far each weight moved. */
async function train(attend: Attend): Promise<{ losses: number[]; moves: Float32Array[] }> {
  const net = buildModel(LENGTH, attend);
  const start = net.getWeights().map((weight) => weight.clone());
  const x = tf.tensor(normals(BATCH * LENGTH * WIDTH, 4), [BATCH, LENGTH, WIDTH]);
  net.compile({ optimizer: tf.train.sgd(4), loss: 'meanSquaredError' });
  const losses: number[] = [];
  for (let step = 0; step < STEPS; step++) losses.push((await net.trainOnBatch(x, x)) as number);
  const moves = net.getWeights().map((weight, at) => tf.sub(weight, start[at]).data<'float32'>());
  return { losses, moves: await Promise.all(moves) };
}

await tf.setBackend('webgpu');
const ctx = await createContext({ device: (tf.backend() as WebGPUBackend).device });

const ours = await train((q, k, v) => attention(ctx, q, k, v, { mask }));
// The reads of tfjs know nothing of our faults.
await ctx.sync();
const twin = await train((q, k, v) => referenceAttention(q, k, v, DOCUMENTS));

console.log(`TensorFlow.js ${tf.version_core} on ${ctx.description}`);
for (const [step, loss] of ours.losses.entries()) console.log(`step ${step + 1} loss ${loss.toFixed(4)}`);
check('losses', ours.losses, twin.losses);
for (const [at, name] of [...'qkv'].entries()) check(`training of ${name}'s weights`, ours.moves[at], twin.moves[at]);
