import { call, type Draw, type FuzzCalls, type Operator, type PlannedCall } from '@wgops/testing/fuzz';
import { matmul, max, mean, min, sum, transpose } from '../src/index.js';

function reduction(draw: Draw, rank: number): Record<string, unknown> {
  const axes = draw.shuffle(draw.list(rank, (axis) => axis)).slice(draw.integer(0, rank));
  return draw.some({ axis: rank > 0 && draw.chance(0.5) ? draw.axis(rank) : axes, keepDims: true });
}

function extremum(draw: Draw, run: Operator): PlannedCall {
  const shape = draw.shape().map((length) => length || 1);
  return call(run, draw.extreme(shape, draw.numeric()), reduction(draw, shape.length));
}

export const fuzzCalls: FuzzCalls = {
  max: (draw) => extremum(draw, max),
  min: (draw) => extremum(draw, min),
  matmul(draw): PlannedCall {
    // A software driver takes seconds to compile a shader for the matrix units.
    const dtype = draw.isWide ? draw.float() : 'f32';
    const batch = draw.list(draw.integer(0, 2), () => draw.length(3));
    const [rows, columns] = draw.list(2, () => draw.length(130));
    const depth = draw.length(rows * columns < 50 ? 4099 : 130);
    const options = draw.some({ transposeA: true, transposeB: true, dtype: 'f32' });
    const operand = (matrix: number[], isTransposed: unknown): unknown => {
      if (!isTransposed && draw.chance(0.15)) return draw.tensor([depth], dtype);
      return draw.tensor([...draw.within(batch), ...(isTransposed ? matrix.toReversed() : matrix)], dtype);
    };
    return call(
      matmul,
      operand([rows, depth], options.transposeA),
      operand([depth, columns], options.transposeB),
      options,
    );
  },
  mean(draw): PlannedCall {
    const shape = draw.shape();
    return call(mean, draw.tensor(shape, draw.float()), reduction(draw, shape.length));
  },
  sum(draw): PlannedCall {
    const shape = draw.shape();
    return call(sum, draw.tensor(shape, draw.numeric()), reduction(draw, shape.length));
  },
  transpose(draw): PlannedCall {
    const shape = draw.shape(2);
    return call(transpose, draw.tensor(shape, draw.dtype()), draw.some({ axes: draw.shuffle([...shape.keys()]) }));
  },
};
