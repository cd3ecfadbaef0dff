// Attention over packed documents, forward and backward, split over ranks and checked against one device.
//
//   npx tsx examples/context-parallel.ts                                four ranks in this process
//   mpiexec -n 4 node --import tsx examples/context-parallel.ts --mpi   one rank in each process
//
// With --cuda each process takes a GPU of its own, and keys travel through NCCL.
import { parseArgs } from 'node:util';
import { type Context, createContext, type Tensor, vjp, vjpAsync } from '@wgops/core';
import { openCuda } from '@wgops/cuda';
import { flashmaskAttention, masks } from '@wgops/flashmask';
import { planBalance } from '@wgops/flashmask/cp-balance';
import { runWithMpi } from '@wgops/flashmask/mpi';
import { type Communicator, contextParallelAttention, runInProcess } from '@wgops/flashmask/parallel';
import { normals, relativeError } from '@wgops/testing';

const { values: flags } = parseArgs({ options: { mpi: { type: 'boolean' }, cuda: { type: 'boolean' } } });

const mask = masks.causalDocument([1100, 90, 500, 230, 128]);
const [HEADS, HEAD_SIZE] = [2, 16];
const ROW = HEADS * HEAD_SIZE;
const TOLERANCE = 1e-5;

type Float = Tensor<'f32'>;

function rowsOf(values: Float32Array, tokens: Int32Array): Float32Array {
  const rows = new Float32Array(tokens.length * ROW);
  for (const [row, token] of tokens.entries()) rows.set(values.subarray(token * ROW, (token + 1) * ROW), row * ROW);
  return rows;
}

/** Stands for a data loader: q, k, v and the output's cotangent, for `tokens` or else for the whole sequence. */
function load(ctx: Context, tokens?: Int32Array): Float[] {
  return [1, 2, 3, 4].map((seed) => {
    const values = normals(mask.keyLength * ROW, seed);
    const rows = tokens ? rowsOf(values, tokens) : values;
    return ctx.tensor(rows, [1, rows.length / ROW, HEADS, HEAD_SIZE]);
  });
}

/** The output and the three gradients, as one device computes them. */
function onOneDevice(ctx: Context): Float[] {
  const [q, k, v, dOut] = load(ctx);
  const { output, pullback } = vjp((q, k, v) => flashmaskAttention(q, k, v, { mask }), [q, k, v]);
  return [output, ...pullback(dOut)];
}

async function program(communicator: Communicator): Promise<void> {
  const { rank, size } = communicator;
  const ctx = flags.cuda ? await createContext({ backend: await openCuda() }) : await createContext();

  // Planning is deterministic, so every rank arrives at the same plan without a word to the others.
  const plan = planBalance(mask, { ranks: size, chunkSize: 64, tolerance: 0.02 });
  const tokens = plan.positions(rank);
  const [q, k, v, dOut] = load(ctx, tokens);
  const attend = (q: Float, k: Float, v: Float): Promise<Float> =>
    contextParallelAttention(q, k, v, { plan, communicator });
  const { output, pullback } = await vjpAsync(attend, [q, k, v]);
  const results = [output, ...(await pullback(dOut))];

  let error = 0;
  for (const [at, whole] of onOneDevice(ctx).entries()) {
    error = Math.max(error, relativeError(await results[at].read(), rowsOf(await whole.read(), tokens)));
  }
  const { received, allGather } = plan.traffic();
  const line =
    `rank ${rank} (${ctx.backend}): ${tokens.length} tokens, ${plan.loads[rank]} tiles, ` +
    `${received[rank]} keys fetched, ${error.toExponential(1)} from one device`;
  ctx.dispose();

  // A communicator carries any bytes: here, each rank's line to rank 0.
  const lines = await communicator.allToAll(plan.buckets.map((_, to) => Buffer.from(to === 0 ? line : '')));
  if (rank === 0) {
    for (const bytes of lines) console.log(Buffer.from(bytes).toString());
    console.log(`imbalance ${plan.imbalance.toFixed(3)}; an all-gather would fetch ${allGather / size} keys a rank`);
  }
  if (!(error <= TOLERANCE)) throw new Error(`rank ${rank} is ${error} from one device, and ${TOLERANCE} is allowed`);
}

await (flags.mpi ? runWithMpi(program) : runInProcess(4, program));
