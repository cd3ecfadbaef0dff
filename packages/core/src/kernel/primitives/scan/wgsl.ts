import type { Context } from '../../../context.js';
import { type DType, isHalf } from '../../../dtype.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { scalarType } from '../../access.js';
import { dispatch } from '../../dispatch.js';
import { defineMap } from '../../map.js';
import { ceilLog2 } from '../powers.js';
import type { Scan } from './scan.js';
import { BOX_SHIFT, type ScanConfig, STEP_SHIFT, scanShader } from './shader.js';

/** A box spans 32 inner elements, for whole cache lines; or as few as 8, if it then holds the whole axis. */
const INNER_SHIFTS = { least: 3, usual: 5 };

const roundSums = /* @__PURE__ */ defineMap('roundSums', (output: DType) => ({
  inputs: { sums: 'f32' },
  output,
  element: 'return load_sums(index);',
}));

function boxFor({ length, inner }: Scan): { lengthShift: number; innerShift: number } {
  const [whole, wide] = [Math.max(ceilLog2(length), STEP_SHIFT), ceilLog2(inner)];
  const fits = whole + Math.min(wide, INNER_SHIFTS.least) <= BOX_SHIFT;
  const lengthShift = fits ? whole : BOX_SHIFT - Math.min(wide, INNER_SHIFTS.usual);
  return { lengthShift, innerShift: Math.min(wide, BOX_SHIFT - lengthShift) };
}

/** An axis longer than a box takes three steps: each box's totals, a scan of those, and sums that start from them. */
export function scanOnGpu(context: Context, x: Tensor, out: Tensor, scan: Scan): void {
  const { outer, length, inner } = scan;
  if (isHalf(out.dtype) && (inner === 1 ? length : inner) % 2 === 1) {
    // Two boxes could share a word of the result.
    const sums = scratch(context, [out.size], 'f32');
    scanOnGpu(context, x, sums, scan);
    roundSums(context, out.dtype, { inputs: { sums }, output: out });
    return;
  }
  const { lengthShift, innerShift } = boxFor(scan);
  const chunks = Math.ceil(length / 2 ** lengthShift);
  const innerBoxes = Math.ceil(inner / 2 ** innerShift);
  const groups = Math.ceil(outer / 2 ** (BOX_SHIFT - lengthShift - innerShift)) * chunks * innerBoxes;
  const [exclusive, reverse] = [Number(scan.exclusive), Number(scan.reverse)];
  const uniforms = { outer, length, inner, lengthShift, innerShift, chunks, innerBoxes, exclusive, reverse };
  const launch = (gives: ScanConfig['gives'], target: Tensor, carries?: Tensor): void => {
    const shader = scanShader({ from: x.dtype, to: target.dtype, gives });
    dispatch(context, shader, { bindings: { x, carries, out: target }, uniforms, groups });
  };
  if (chunks === 1) {
    launch('sums', out);
    return;
  }
  const totals = scratch(context, [outer, chunks, inner], scalarType(out.dtype));
  const carries = scratch(context, totals.shape, totals.dtype);
  launch('totals', totals);
  scanOnGpu(context, totals, carries, { ...scan, length: chunks, exclusive: true });
  launch('carried sums', out, carries);
}
