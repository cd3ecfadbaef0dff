import type { Context } from '../../context.js';
import { type DType, NUMERIC_DTYPES } from '../../dtype.js';
import { scalarType } from '../../kernel/access.js';
import type { Elementwise } from '../../kernel/elementwise.js';
import { defineMap } from '../../kernel/map.js';
import { offsetFunction, offsetUniforms, offsetValues } from '../../kernel/strides.js';
import { wgsl } from '../../kernel/wgsl.js';
import { scratch } from '../../operator.js';
import type { Kernel } from '../../operator-types.js';
import type { Tensor } from '../../tensor.js';
import { type SumWalks, sumWalks } from './walks.js';

/** Terms that one thread adds. More take further passes, which makes the sum a tree: accurate, and in a fixed order. */
const FAN_IN = 32;

interface Config {
  readonly from: DType;
  readonly to: DType;
  readonly keptRank: number;
  readonly summedRank: number;
  /** Whether a sum's pieces lie side by side. They do if its terms do, so that neighbouring threads read neighbours. */
  readonly piecesInner: boolean;
}

const sumPieces = /* @__PURE__ */ defineMap('sumTo', ({ from, to, keptRank, summedRank, piecesInner }: Config) => ({
  inputs: { x: from },
  output: to,
  uniforms: {
    ...offsetUniforms('kept', keptRank),
    ...offsetUniforms('summed', summedRank),
    sums: 'u32',
    pieces: 'u32',
    terms: 'u32',
  },
  declarations: [offsetFunction('kept', keptRank), offsetFunction('summed', summedRank)],
  element: wgsl`
    let first = kept(index ${piecesInner ? '/ params.pieces' : '% params.sums'});
    var sum = ${scalarType(from)}();
    for (var term = index ${piecesInner ? '% params.pieces' : '/ params.sums'}; term < params.terms; term += params.pieces) {
      sum += load_x(first + summed(term));
    }
    return sum;`,
}));

function reduce(context: Context, x: Tensor, { kept, summed, terms }: SumWalks, out: Tensor): void {
  const pieces = Math.max(1, Math.ceil(terms / FAN_IN));
  const piecesInner = summed.at(-1)?.stride === 1;
  const shape = piecesInner ? [out.size, pieces] : [pieces, out.size];
  const output = pieces === 1 ? out : scratch(context, shape, scalarType(x.dtype));
  const config = { from: x.dtype, to: output.dtype, keptRank: kept.length, summedRank: summed.length, piecesInner };
  const uniforms = { ...offsetValues('kept', kept), ...offsetValues('summed', summed), sums: out.size, pieces, terms };
  sumPieces(context, config, { inputs: { x }, output, uniforms });
  if (pieces > 1) reduce(context, output, sumWalks(shape, piecesInner ? [out.size, 1] : [out.size]), out);
}

export const webgpuSumTo: Kernel<Elementwise<'x'>> = {
  backend: 'webgpu',
  dtypes: NUMERIC_DTYPES,
  variant: 'portable',
  run: ({ context, inputs: { x }, outputs: { out } }) => reduce(context, x, sumWalks(x.shape, out.shape), out),
};
