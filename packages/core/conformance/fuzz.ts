import { call, type FuzzCalls, type PlannedCall } from '@wgops/testing/fuzz';
import { add, cast, reshape, stopGradient, sumTo } from '../src/index.js';

export const fuzzCalls: FuzzCalls = {
  add(draw): PlannedCall {
    const [shape, dtype] = [draw.shape(), draw.numeric()];
    return call(add, draw.tensor(draw.within(shape), dtype), draw.tensor(draw.within(shape), dtype), {});
  },
  cast: (draw) => call(cast, draw.extreme(draw.shape(), draw.dtype()), draw.dtype(), {}),
  reshape(draw): PlannedCall {
    const shape = draw.shape();
    return call(reshape, draw.tensor(shape, draw.dtype()), draw.chance(0.3) ? [-1] : draw.shuffle(shape));
  },
  stopGradient: (draw) => call(stopGradient, draw.tensor(draw.shape(), draw.dtype())),
  sumTo(draw): PlannedCall {
    const shape = draw.shape();
    return call(sumTo, draw.tensor(shape, draw.numeric()), draw.within(shape), {});
  },
};
