import type { FloatDType } from '@wgops/core';
import { type KernelCall, wgsl } from '@wgops/core/kernel';
import { defineRows, type RowKernel } from '../rows/engine.js';
import { across } from '../rows/layout.js';
import { MAX_WIDTH, type Operand, type Output } from '../rows/program.js';
import { moments, squares, sum, sumsOf } from '../rows/reductions.js';
import { type NormAttributes, type NormBackwardSignature, type NormSignature, rowsOf } from './signatures.js';
import { statisticsFunction, xHatFunctions } from './statistics.js';

/**
 * How a column maps to its channel. `columns` (layer and RMS norm): it is the channel. `groupColumns`: the same within
 * the row's group. `runs`: `params.run` adjacent columns share one. `vectorRuns`: the same, and no vector straddles
 * two.
 */
type Channels = 'columns' | 'groupColumns' | 'runs' | 'vectorRuns';

interface Config {
  readonly dtype: FloatDType;
  readonly isCentered: boolean;
  readonly channels: Channels;
  readonly weight?: FloatDType;
}

/** The dtype of each parameter whose gradient is wanted. */
interface Wanted {
  readonly dWeight?: FloatDType;
  readonly dBias?: FloatDType;
}

const UNIFORMS = { eps: 'f32', count: 'f32', groupCount: 'u32', groupSize: 'u32', run: 'u32' } as const;

function channelsOf({ channels: { inner }, groups }: NormAttributes): Channels {
  if (groups === undefined) return 'columns';
  return inner === 1 ? 'groupColumns' : inner % MAX_WIDTH === 0 ? 'vectorRuns' : 'runs';
}

function uniformsOf(attributes: NormAttributes): Record<keyof typeof UNIFORMS, number> {
  const { channels, groups = 1, eps } = attributes;
  const count = rowsOf(attributes).length;
  return { eps, count, groupCount: groups, groupSize: channels.length / groups, run: channels.inner };
}

function parameter(type: FloatDType | undefined, channels: Channels): Operand | undefined {
  if (!type) return undefined;
  if (channels === 'columns') return { type, per: 'column' };
  const start = 'row % params.groupCount * params.groupSize';
  if (channels === 'groupColumns') return { type, per: 'column', start };
  return { type, per: 'lookup', index: `${start} + ${channels === 'runs' ? 'column' : 'first'} / params.run` };
}

function parameterTerms({ dWeight, dBias }: Wanted): Record<string, Output | undefined> {
  return {
    dWeight: dWeight && { type: dWeight, value: 'dOut * xHat' },
    dBias: dBias && { type: dBias, value: 'dOut' },
  };
}

const forward = /* @__PURE__ */ defineRows(
  'standardize',
  ({ dtype, isCentered, channels, weight, bias, adds }: Config & { bias?: FloatDType; adds: boolean }) => {
    const element: Operand = { type: dtype, per: 'element' };
    const rounded =
      dtype === 'f32' ? 'branch + residual' : `unpack_${dtype}(pack_${dtype}(vec2f(branch + residual))).x`;
    const summary = isCentered ? 'total.x, total.y, total.w' : '0.0, total.x, total.y';
    return {
      operands: {
        ...(adds ? { branch: element, residual: element } : { x: element }),
        weight: parameter(weight, channels),
        bias: parameter(bias, channels),
      },
      uniforms: UNIFORMS,
      declarations: xHatFunctions(dtype, isCentered),
      locals: adds && `let x = ${rounded};`,
      reduce: {
        by: isCentered ? moments(dtype) : squares(dtype),
        term: 'x',
        declarations: statisticsFunction(),
        results: { statistics: { type: 'vec2f', value: `statisticsOf(${summary})` } },
      },
      outputs: {
        out: { type: dtype, value: wgsl`xHatOf(x, statistics)${weight && ' * weight'}${bias && ' + bias'}` },
        sum: adds ? { type: dtype, value: 'branch + residual' } : undefined,
      },
    };
  },
);

/** The gradient of `x`, and in the same pass those of the parameters in `sums`. */
const backward = /* @__PURE__ */ defineRows(
  'standardizeBackward',
  ({ dtype, isCentered, channels, weight, adds, sums }: Config & { adds: boolean; sums: Wanted }) => {
    const element: Operand = { type: dtype, per: 'element' };
    const type = isCentered ? 'vec2f' : 'f32';
    // dx = (dXHat - xHat · mean(dXHat · xHat) - mean(dXHat)) · rstd, and `fit` has the two means. The row's scale goes
    // into each term, where no compiler can merge it with rstd.
    const fitted = isCentered ? '(opaque(fit.x * scale) * xHat + opaque(fit.y * scale))' : 'opaque(fit * scale) * xHat';
    return {
      operands: {
        x: element,
        dOut: element,
        dSum: adds ? element : undefined,
        weight: parameter(weight, channels),
        statistics: { type: 'vec2f', per: 'row' },
      },
      uniforms: UNIFORMS,
      declarations: xHatFunctions(dtype, isCentered),
      locals: wgsl`
        let xHat = xHatOf(x, statistics);
        let scale = scaleOf(statistics);
        let dXHat = dOut${weight && ' * weight'};`,
      reduce: {
        by: sum(type),
        term: isCentered ? 'vec2f(dXHat * xHat, dXHat)' : 'dXHat * xHat',
        results: { fit: { type, value: 'total / params.count', isInternal: true } },
      },
      outputs: {
        dx: { type: dtype, value: wgsl`(dXHat * scale - ${fitted}) * abs(statistics.y)${adds && ' + dSum'}` },
      },
      columnSums: parameterTerms(sums),
    };
  },
);

/** The parameters' gradients in a pass of their own, over the rows that run `across` the channels. */
const parameterGradients = /* @__PURE__ */ defineRows(
  'standardizeParameters',
  ({
    dtype,
    isGrouped,
    hasRuns,
    wanted,
  }: {
    dtype: FloatDType;
    isGrouped: boolean;
    hasRuns: boolean;
    wanted: Wanted;
  }) => {
    const channels = '(params.groupCount * params.groupSize)';
    const [item, channel] = hasRuns ? [`row / ${channels}`, `row % ${channels}`] : ['column', 'row'];
    const index = isGrouped
      ? `${item} * params.groupCount + ${channel} / params.groupSize`
      : wgsl`${item}${hasRuns && ' * params.run + column'}`;
    return {
      operands: {
        x: { type: dtype, per: 'element' },
        dOut: { type: dtype, per: 'element' },
        statistics: { type: 'vec2f', per: isGrouped && hasRuns ? 'row' : 'lookup', index },
      },
      uniforms: UNIFORMS,
      declarations: xHatFunctions(dtype, true),
      locals: 'let xHat = xHatOf(x, statistics);',
      reduce: sumsOf(parameterTerms(wanted)),
    };
  },
);

export function gpuForward({ context, inputs, outputs, attributes }: KernelCall<NormSignature>): void {
  const kernel = forward({
    dtype: outputs.out.dtype,
    isCentered: attributes.isCentered,
    channels: channelsOf(attributes),
    weight: inputs.weight?.dtype,
    bias: inputs.bias?.dtype,
    adds: inputs.residual !== undefined,
  });
  kernel.run(context, { layout: rowsOf(attributes), inputs, outputs, uniforms: uniformsOf(attributes) });
}

export function gpuBackward({ context, inputs, outputs, attributes }: KernelCall<NormBackwardSignature>): void {
  const { dtype } = inputs.x;
  const { isCentered, channels, groups } = attributes;
  const isGrouped = groups !== undefined;
  const uniforms = uniformsOf(attributes);
  const call = { layout: rowsOf(attributes), inputs, outputs, uniforms };
  const wanted = { dWeight: outputs.dWeight?.dtype, dBias: outputs.dBias?.dtype };
  const wantsParameters = Boolean(wanted.dWeight ?? wanted.dBias);
  const withSums = (sums: Wanted): RowKernel => {
    const adds = inputs.dSum !== undefined;
    return backward({ dtype, isCentered, channels: channelsOf(attributes), weight: inputs.weight?.dtype, adds, sums });
  };
  if (outputs.dx && wantsParameters && !isGrouped && withSums(wanted).runIfResident(context, call)) return;
  if (outputs.dx) withSums({}).run(context, call);
  if (!wantsParameters) return;
  const { layout, blocks } = across(channels);
  const kernel = parameterGradients({ dtype, isGrouped, hasRuns: channels.inner !== 1, wanted });
  kernel.run(context, { layout, blocks, inputs, outputs, uniforms });
}
