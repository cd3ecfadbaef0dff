// Trains a linear layer while pruning it by magnitude, until a tenth of its weights are left.
//
//   npx tsx examples/pruned-layer.ts
import { createContext, sumTo, type Tensor, valueAndGrad } from '@wgops/core';
import { abs, greaterEqual, mul, sub } from '@wgops/elementwise';
import { type CsrTensor, maskAs, matmul, toCsr } from '@wgops/sparse';

type Float = Tensor<'f32'>;

const [OUTPUTS, INPUTS, BATCH] = [32, 64, 128];
/** The share of the weights that each phase trains. */
const DENSITIES = [1, 0.5, 0.25, 0.1];
const STEPS_PER_PHASE = 15;
const LEARNING_RATE = 0.2;

let seed = 1;
/** Uniform in (-1, 1), and the same in every run. */
function random(): number {
  seed = (seed * 48271) % 2147483647;
  return (2 * seed) / 2147483647 - 1;
}

const ctx = await createContext();

function draw(rows: number, columns: number, element: () => number): Float {
  return ctx.tensor(Array.from({ length: rows * columns }, element), [rows, columns]);
}

// The layer to learn has about 8% of its weights. A column of x is one example.
const teacher = await toCsr(draw(OUTPUTS, INPUTS, () => (random() > 0.84 ? 1 + random() / 2 : 0)));
const x = draw(INPUTS, BATCH, () => Math.sqrt(3) * random());
const target = matmul(teacher, x);
const weight = draw(OUTPUTS, INPUTS, () => random() / 10);

/** Only the weights that `mask` stores are multiplied, and the gradient of the others is zero. */
const lossAndGradient = valueAndGrad((w: Float, mask: CsrTensor<'bool'>) => {
  const error = sub(matmul(maskAs(w, mask), x), target);
  return mul(sumTo(mul(error, error), []), 1 / BATCH);
});

/** The pattern of the largest weights. */
async function largest(density: number): Promise<CsrTensor<'bool'>> {
  const magnitudes = (await weight.read()).map(Math.abs).sort();
  const threshold = magnitudes[Math.floor((1 - density) * magnitudes.length)];
  const isKept = ctx.scope(() => greaterEqual(abs(weight), threshold));
  return toCsr(isKept).finally(() => isKept.dispose());
}

let step = 0;
for (const density of DENSITIES) {
  // What the kernels work out from a pattern stays with it, for the other steps of the phase.
  const mask = await largest(density);
  for (const end = step + STEPS_PER_PHASE; step < end; step++) {
    const loss = ctx.scope(() => {
      const { value, grad } = lossAndGradient(weight, mask);
      sub(weight, mul(grad, LEARNING_RATE), { out: weight });
      return value;
    });
    if (step % 5 === 0 || step === end - 1) {
      const [number] = await loss.read();
      console.log(`step ${step} loss ${number.toPrecision(4)} with ${mask.nnz} of ${weight.size} weights`);
    }
    loss.dispose();
  }
  mask.dispose();
}
ctx.dispose();
