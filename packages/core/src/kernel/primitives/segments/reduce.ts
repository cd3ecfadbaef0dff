import type { Context } from '../../../context.js';
import { isHalf } from '../../../dtype.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { scaledToGpu } from '../../device.js';
import { dispatch } from '../../dispatch.js';
import { createMemo } from '../../memo.js';
import { defineLaunches, type Launches } from './launches.js';
import { segmentOffsets } from './offsets.js';
import { BUSY_THREADS, type Geometry } from './plan.js';
import type { SegmentArguments, SegmentSource } from './types.js';

function geometryOf(context: Context, args: SegmentArguments): Geometry {
  const { width, output, scalar = false } = args;
  const byKeys = 'keys' in args;
  const positions = byKeys ? args.keys.size : args.positions;
  const segments = byKeys ? args.segments : args.offsets.size - 1;
  const [outer, longest] = [output.size / (segments * width), args.longest ?? positions];
  const [halves, busyThreads] = [isHalf(output.dtype), scaledToGpu(context, BUSY_THREADS)];
  return { outer, segments, width, positions, longest, byKeys, scalar, halves, busyThreads };
}

/**
 * Like `defineMap`, for shaders that combine a run of terms into each output element. Gives the function that launches
 * one. Long runs are cut into fixed pieces, so the order of a sum is fixed and no thread walks a long run alone.
 */
export function defineSegmentedReduce<Config>(
  name: string,
  declare: (config: Config) => SegmentSource,
): (context: Context, config: Config, args: SegmentArguments) => void {
  const launchesFor = defineLaunches(name, declare);
  const known = createMemo<Launches>();
  return (context, config, args) => {
    if (args.output.size === 0) return;
    const geometry = geometryOf(context, args);
    const { launches, pieceWords, offsets } = known([config, geometry], () => launchesFor(config, geometry));
    // A shader binds only what it needs of these. Where there are no pieces, any tensor will do for their totals.
    const segmentKeys = 'keys' in args ? args.keys : args.offsets;
    const segmentStarts = offsets === 'unneeded' ? segmentKeys : scratch(context, [geometry.segments + 1], 'u32');
    const pieceTotals = pieceWords > 0 ? scratch(context, [pieceWords], 'u32') : segmentKeys;
    const bindings: Record<string, Tensor> = { segmentKeys, segmentStarts, pieceTotals, segmentResults: args.output };
    Object.assign(bindings, args.inputs);
    if (offsets === 'beforehand') segmentOffsets(context, segmentKeys, segmentStarts);
    for (const { shader, uniforms, groups } of launches) {
      dispatch(context, shader, { bindings, uniforms: Object.assign(uniforms, args.uniforms), groups });
    }
  };
}
