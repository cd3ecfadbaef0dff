// CUDA graphs. The function first runs as usual, which does all its allocating and compiling, while the stream notes each
// launch. Only those launches are then repeated under the driver's capture, which allows little else.
import type { Tensor } from '@wgops/core';
import { capture, type RecordedWork } from '@wgops/core/internal';
import { backendOf, type Capture } from '@wgops/core/kernel';
import type { StreamBackend } from './backend.js';
import type { FaultBuffer } from './faults.js';
import { outLong } from './native.js';
import { checkCuda } from './pointers.js';
import type { Pool } from './pool.js';
import type { Recording, Stream } from './stream.js';

const OPERATOR = 'captureGraph';
const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1;

function instantiate(stream: Stream, { steps }: Recording): bigint {
  const { cu, driver, handle } = stream;
  stream.enter(OPERATOR);
  cu.cuStreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  let graph: bigint;
  try {
    for (const step of steps) step();
  } finally {
    graph = outLong((out) => cu.cuStreamEndCapture(handle, out));
  }
  try {
    return outLong((out) => cu.cuGraphInstantiateWithFlags(out, graph, 0));
  } finally {
    driver.cuGraphDestroy(graph);
  }
}

/** Makes the graphs of one back end, and frees those that are left when it is disposed. */
export class Graphs {
  private readonly live = new Set<bigint>();

  constructor(
    private readonly stream: Stream,
    private readonly pool: Pool,
    private readonly faults: FaultBuffer,
  ) {
    stream.onDispose(() => {
      for (const executable of this.live) stream.driver.cuGraphExecDestroy(executable);
    });
  }

  record(work: () => void): RecordedWork {
    const { stream, pool, faults, live } = this;
    const recording: Recording = { steps: [], claims: [], uploads: [] };
    const freeUploads = (): void => {
      for (const block of recording.uploads) pool.give(block);
    };
    let executable: bigint;
    try {
      // A launch has its fault record's place built in. Each run starts a batch, and so finds the same places.
      faults.close();
      stream.recording = recording;
      work();
      stream.recording = undefined;
      executable = instantiate(stream, recording);
    } catch (error) {
      stream.recording = undefined;
      freeUploads();
      throw error;
    }
    live.add(executable);
    return {
      launch(): void {
        faults.close();
        for (const claim of recording.claims) claim();
        stream.cu.cuGraphLaunch(executable, stream.handle);
      },
      dispose(): void {
        if (stream.end) return;
        live.delete(executable);
        stream.makeCurrent();
        stream.driver.cuGraphExecDestroy(executable);
        freeUploads();
      },
    };
  }
}

/**
 * Calls `f` on `inputs`, and gives its output with `replay`, which does the same work on other inputs in one launch of a
 * CUDA graph. `f` is not called again. A tensor that it closes over is read, or written, afresh by each replay; all else,
 * such as a number or a seed, stays as it was. `replay` holds every tensor that `f` made, so it suits small steps.
 *
 * @example
 * ```ts
 * import { add, createContext } from '@wgops/core';
 * import { captureGraph, openCuda } from '@wgops/cuda';
 *
 * const ctx = await createContext({ backend: await openCuda() });
 * const { output, replay } = captureGraph((x) => add(add(x, x), x), [ctx.tensor([1, 2], [2])]);
 * console.log(await output.read(), await replay(ctx.tensor([10, 20], [2])).read()); // [3, 6], [30, 60]
 * ```
 */
export function captureGraph<Inputs extends readonly Tensor[], Output>(
  f: (...inputs: Inputs) => Output,
  inputs: readonly [...Inputs],
): Capture<Inputs, Output> {
  return capture(OPERATOR, f, inputs as Inputs, (context, work) => {
    checkCuda(OPERATOR, context);
    return backendOf<StreamBackend>(context).graphs.record(work);
  });
}
