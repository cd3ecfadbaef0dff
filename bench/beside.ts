// Times our calls and PyTorch's in one run. PyTorch's side of a section is `bench/peers/NAME.py`, whose
// `prepare(device, **case)` makes random inputs on `device` and returns the function to time.
import { startWorker, type Worker } from './python.js';
import { fail } from './report.js';
import { FROM_IDLE, type Pace, type Rig, timeCalls } from './timing.js';

const LIMIT_MS = 120_000;
/** Everything is compiled before the first timing, so that the GPU stays busy from each to the next. */
const IN_A_ROW: Pace = { warmMs: 50, roundMs: 20, rounds: 5 };
const SMOKE: Pace = { warmMs: 0, roundMs: 0, rounds: 1 };

/** One job, for either side or both. */
export interface Pair {
  /** Queues our call. Its results are freed after each one. */
  readonly ours?: () => unknown;
  /** The arguments of `prepare`, as JSON. */
  readonly theirs?: object;
}

/** Milliseconds a call. A side that was not asked for, or could not run, has none. */
export interface PairTimes {
  readonly ours?: number;
  readonly theirs?: number;
}

/** PyTorch's time over ours, if both were measured. */
export function speedUp({ ours, theirs }: PairTimes): number | undefined {
  return ours && theirs && theirs / ours;
}

type Ready = { readonly absent: string } | { readonly description: string };

let worker: Worker | undefined;
let announced: string | undefined;

/** Has PyTorch make the cases' inputs and run each once. Says which PyTorch that is, and gives it if there is one. */
async function preparePeer({ quick }: Rig, module: string, cases: readonly object[]): Promise<Worker | undefined> {
  worker ??= startWorker('serve');
  const ready = await worker.ask<Ready>({ module, cases, device: quick ? 'cpu' : 'cuda' }, LIMIT_MS);
  const note = 'absent' in ready ? `PyTorch was not timed: ${ready.absent}.` : `Beside ${ready.description}.`;
  if (note !== announced) console.log(note);
  announced = note;
  return 'absent' in ready ? undefined : worker;
}

/** Ends PyTorch's process, which the sections share. */
export function stopPeer(): void {
  worker?.stop();
  worker = undefined;
}

/** Times all of our calls, then all of PyTorch's. It takes 2 s, and about 0.17 s more for each side of each pair. */
export async function timeBeside(rig: Rig, module: string, pairs: readonly Pair[]): Promise<PairTimes[]> {
  const paceAt = (turn: number): Pace => (rig.quick ? SMOKE : turn === 0 ? FROM_IDLE : IN_A_ROW);
  const works = pairs.flatMap(({ ours }) => ours ?? []);
  const cases = pairs.flatMap(({ theirs }) => theirs ?? []);
  const preparing = cases.length > 0 ? preparePeer(rig, module, cases) : undefined;
  const compiling = async (): Promise<void> => {
    for (const work of works) rig.context.scope(() => void work());
    await rig.context.sync();
  };
  const [peer] = await Promise.all([preparing, compiling()]);

  const ourTimes: number[] = [];
  for (const [turn, work] of works.entries()) ourTimes.push(await timeCalls(rig, work, paceAt(turn)));
  const theirTimes: (number | undefined)[] = [];
  for (const [index, one] of cases.entries()) {
    const answer = await peer?.ask<{ ms?: number; error?: string }>({ index, ...paceAt(index) }, LIMIT_MS);
    if (answer?.error) fail(`PyTorch, ${JSON.stringify(one).slice(0, 200)}`, answer.error);
    theirTimes.push(answer?.ms);
  }
  return pairs.map(({ ours, theirs }) => ({ ours: ours && ourTimes.shift(), theirs: theirs && theirTimes.shift() }));
}
