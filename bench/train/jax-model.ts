// The model and the step of examples/train, in jax-js. Its functions consume their arguments, but for `x.ref`.
// A cast has no gradient there, so all that is differentiated has one dtype, and the loss's gradient is written out.
import { jit, nn, numpy as np, tree, vjp } from '@jax-js/jax';
import type { Batch } from '../../examples/train/batches.js';
import { type Config, learningRateAt, RECIPE } from '../../examples/train/config.js';
import { initialWeights, VOCABULARY, type Weights } from '../../examples/train/weights.js';

type Tree = Weights<np.Array>;
type State = Record<'weights' | 'first' | 'second' | 'average', Tree>;
type Inputs = Record<'tokens' | 'positions' | 'labels', np.Array>;

/** `tree.map`, for trees of one form. */
const zip = (f: (...leaves: np.Array[]) => np.Array, first: Tree, ...rest: Tree[]): Tree => tree.map(f, first, ...rest);

const linear = (x: np.Array, weight: np.Array): np.Array => np.matmul(x, weight.transpose());

function rmsNorm(x: np.Array, weight: np.Array): np.Array {
  const meanSquare = np.square(x.ref).div(weight.size).sum(-1, { keepdims: true });
  return x.div(np.sqrt(meanSquare.add(1e-5))).mul(weight);
}

/** `x` is `[windows, window, heads, size]`, and the others are `[windows, window, 1, size / 2]`. */
function rotary(x: np.Array, [cos, sin]: np.Array[]): np.Array {
  const { shape } = x;
  const pairs = x.reshape([...shape.slice(0, 3), -1, 2]);
  const [even, odd] = [pairs.ref.slice([], [], [], [], 0), pairs.slice([], [], [], [], 1)];
  const turned = [even.ref.mul(cos.ref).sub(odd.ref.mul(sin.ref)), even.mul(sin).add(odd.mul(cos))];
  return np.stack(turned, -1).reshape(shape);
}

function logitsOf(weights: Tree, { tokens, positions }: Inputs, { windows, window, width, heads }: Config): np.Array {
  const { dtype } = weights.embedding;
  const size = width / heads;
  const frequencies = np.array(Float32Array.from({ length: size / 2 }, (_, at) => 10_000 ** ((-2 * at) / size)));
  const angles = positions.ref.reshape([windows, window, 1, 1]).astype(np.float32).mul(frequencies);
  const turn = [np.cos(angles.ref).astype(dtype), np.sin(angles).astype(dtype)];
  const distance = np.arange(window).reshape([window, 1]).sub(np.arange(window));
  const mask = np.logicalAnd(
    distance.ref.greaterEqual(0),
    distance.lessEqual(positions.reshape([windows, 1, window, 1])),
  );

  // A product, since the gradient of a lookup would add halves by atomics.
  let x = np.matmul(nn.oneHot(tokens, VOCABULARY).astype(dtype), weights.embedding);
  let normed = rmsNorm(x.ref, weights.embeddingNorm);
  for (const layer of weights.layers) {
    const [q, k, v] = [layer.query, layer.key, layer.value].map((weight) =>
      linear(normed.ref, weight).reshape([windows, window, heads, size]),
    );
    normed.dispose();
    const attended = nn.dotProductAttention(rotary(q, tree.ref(turn)), rotary(k, tree.ref(turn)), v, {
      mask: mask.ref,
    });
    x = x.add(linear(attended.reshape([-1, width]), layer.output));
    normed = rmsNorm(x.ref, layer.attentionNorm);
    x = x.add(linear(nn.silu(linear(normed.ref, layer.gate)).mul(linear(normed, layer.up)), layer.down));
    normed = rmsNorm(x.ref, layer.feedForwardNorm);
  }
  tree.dispose([x, turn, mask]);
  return linear(normed, weights.head);
}

/** The mean cross-entropy, and its gradient by the logits. */
function crossEntropy(logits: np.Array, labels: np.Array): [np.Array, np.Array] {
  // An ignored label matches no byte, so its row is zero.
  const hits = labels.reshape([-1, 1]).equal(np.arange(VOCABULARY)).astype(np.float32);
  const targets = hits.ref.div(hits.sum());
  const logs = nn.logSoftmax(logits.astype(np.float32));
  const loss = logs.ref.mul(targets.ref).sum().neg();
  return [
    loss,
    np
      .exp(logs)
      .mul(targets.ref.sum(-1, { keepdims: true }))
      .sub(targets),
  ];
}

/** One update by AdamW. The loss scale is fixed, which spares jax-js the search for overflows. */
function update(state: State, inputs: Inputs, scalars: np.Array[], config: Config): [State, np.Array] {
  const [rate, firstBias, secondBias] = scalars;
  const { betas, eps, weightDecay, averageRate } = RECIPE;
  const [dtype, scale] = config.dtype === 'f16' ? [np.float16, RECIPE.firstLossScale] : [np.float32, 1];
  const working = zip((weight) => weight.ref.astype(dtype), state.weights);
  const [logits, pullback] = vjp((weights: Tree) => logitsOf(weights, inputs, config), [working]);
  const [loss, slope] = crossEntropy(logits, inputs.labels);
  const [scaled] = pullback(slope.mul(scale).astype(dtype));
  pullback.dispose();
  const gradients = zip((gradient) => gradient.astype(np.float32).div(scale), scaled);
  const blend = (old: np.Array, next: np.Array, share: number): np.Array => old.mul(1 - share).add(next.mul(share));
  const first = zip((m, g) => blend(m, g, 1 - betas[0]), state.first, tree.ref(gradients));
  const second = zip((v, g) => blend(v, np.square(g), 1 - betas[1]), state.second, gradients);
  const descend = (weight: np.Array, m: np.Array, v: np.Array): np.Array => {
    const direction = m.div(firstBias.ref).div(np.sqrt(v.div(secondBias.ref)).add(eps));
    return weight.ref.sub(direction.add(weight.mul(weight.ndim === 2 ? weightDecay : 0)).mul(rate.ref));
  };
  const weights = zip(descend, state.weights, tree.ref(first), tree.ref(second));
  const average = zip((old, weight) => blend(old, weight, averageRate), state.average, tree.ref(weights));
  tree.dispose(scalars);
  return [{ weights, first, second, average }, loss];
}

/** The function that takes a run's next step, as one `jit` program, and gives its loss. */
export function startJaxRun(config: Config): (batch: Batch) => Promise<number> {
  const weights = initialWeights(config, (values, shape) => np.array(values as Float32Array<ArrayBuffer>, { shape }));
  // Lazy zeros would be traced anew once they are real.
  const zeros = (): Tree => zip(({ size, shape }) => np.array(new Float32Array(size), { shape }), weights);
  let state: State = { weights, first: zeros(), second: zeros(), average: tree.ref(weights) };
  const compiled = jit((state: State, inputs: Inputs, scalars: np.Array[]) => update(state, inputs, scalars, config));
  let step = 0;
  return async (batch) => {
    step++;
    const [tokens, positions, labels] = [batch.tokens, batch.positions, batch.labels].map((row) =>
      np.array(Int32Array.from(row)),
    );
    const scalars = [learningRateAt(step, config), ...RECIPE.betas.map((beta) => 1 - beta ** step)];
    const [next, loss] = compiled(
      state,
      { tokens, positions, labels },
      scalars.map((value) => np.array(new Float32Array([value]))),
    );
    state = next;
    // Reading any result of a program runs all of it.
    return (await loss.data())[0];
  };
}
