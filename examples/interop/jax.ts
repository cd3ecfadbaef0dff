// A loss and its gradients through FlashMask attention in jax-js, checked against its own attention and `grad`.
//
//   npx tsx examples/interop/jax.ts
import './node.js';
import { defaultDevice, getWebGPUDevice, init, nn, numpy as np, tree, valueAndGrad, vjp } from '@jax-js/jax';
import { createContext } from '@wgops/core';
import { masks } from '@wgops/flashmask';
import { normals } from '@wgops/testing';
import { check } from './check.js';
import { attentionVjp } from './jax-attention.js';

const DOCUMENTS = [100, 20, 40];
const mask = masks.causalDocument(DOCUMENTS);
const [BATCH, LENGTH, HEADS, HEAD_SIZE] = [2, mask.keyLength, 2, 16];
const WIDTH = HEADS * HEAD_SIZE;

await init('webgpu');
defaultDevice('webgpu');
const ctx = await createContext({ device: getWebGPUDevice() });

const x = np.array(normals(BATCH * LENGTH * WIDTH, 4)).reshape([BATCH, LENGTH, WIDTH]);
const weights = [1, 2, 3].map((seed) =>
  np.array(normals(WIDTH * WIDTH, seed, { scale: WIDTH ** -0.5 })).reshape([WIDTH, WIDTH]),
);

/** The model before attention: q, k and v. */
function project(weights: np.Array[]): np.Array[] {
  return weights.map((weight) => np.matmul(x.ref, weight).reshape([BATCH, LENGTH, HEADS, HEAD_SIZE]));
}

/** The model after it. */
function lossOf(out: np.Array): np.Array {
  return np.square(out.reshape(x.shape).sub(x.ref)).mean();
}

// jax-js has no custom gradients, so each stage is differentiated by itself, and the pullbacks run in reverse.
const [qkv, pullProjections] = vjp(project, [tree.ref(weights)]);
const [out, pullAttention] = attentionVjp(ctx, qkv, { mask });
const [loss, dOut] = valueAndGrad(lossOf)(out);
const [gradients] = pullProjections(pullAttention(dOut));
pullAttention.dispose();
pullProjections.dispose();
// The reads of jax-js know nothing of our faults.
await ctx.sync();

const ids = np.array(DOCUMENTS.flatMap((length, id) => Array(length).fill(id)));
const sameDocument = np.equal(ids.ref.reshape([LENGTH, 1]), ids);
const [twinLoss, twinGradients] = valueAndGrad((weights: np.Array[]) => {
  const [q, k, v] = project(weights);
  return lossOf(nn.dotProductAttention(q, k, v, { mask: sameDocument, isCausal: true }));
})(weights);

console.log(`jax-js on ${ctx.description}`);
check('loss', await loss.data(), await twinLoss.data());
for (const [at, name] of [...'qkv'].entries()) {
  check(`gradient of ${name}'s weights`, await gradients[at].data(), await twinGradients[at].data());
}
