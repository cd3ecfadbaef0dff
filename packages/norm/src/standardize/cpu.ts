import { type KernelCall, loadElements, storeElements } from '@wgops/core/kernel';
import { columnOf, forEachRow, ifFinite, sumOver } from '../rows/cpu.js';
import { type NormBackwardSignature, type NormSignature, rowsOf } from './signatures.js';
import { readStatistics, statisticsOf } from './statistics.js';

export function cpuForward({ inputs, outputs, attributes }: KernelCall<NormSignature>): void {
  const { channels, isCentered, eps } = attributes;
  if (inputs.branch && inputs.residual && outputs.sum) {
    const residual = loadElements(inputs.residual);
    const sum = Float32Array.from(loadElements(inputs.branch), (value, at) => value + residual[at]);
    storeElements(outputs.sum, sum);
  }
  const x = loadElements(inputs.x ?? (outputs.sum as typeof outputs.out));
  const weight = inputs.weight && loadElements(inputs.weight);
  const bias = inputs.bias && loadElements(inputs.bias);
  const out = new Float64Array(x.length);
  const statistics = new Float64Array(outputs.statistics.size);
  forEachRow(rowsOf(attributes), (places, row) => {
    const mean = isCentered ? sumOver(places, (at) => x[at]) / places.length : 0;
    const variance = ifFinite(sumOver(places, (at) => (x[at] - mean) ** 2)) / places.length;
    const deviation = Math.sqrt(variance + eps);
    statistics.set(statisticsOf(mean, deviation), 2 * row);
    for (const at of places) {
      const channel = columnOf(channels, at);
      out[at] = ((x[at] - mean) / deviation) * (weight?.[channel] ?? 1) + (bias?.[channel] ?? 0);
    }
  });
  storeElements(outputs.out, out);
  storeElements(outputs.statistics, statistics);
}

export function cpuBackward({ inputs, outputs, attributes }: KernelCall<NormBackwardSignature>): void {
  const { channels, isCentered } = attributes;
  const [x, statistics, dOut] = [inputs.x, inputs.statistics, inputs.dOut].map(loadElements);
  const weight = inputs.weight && loadElements(inputs.weight);
  const dSum = inputs.dSum && loadElements(inputs.dSum);
  const dx = new Float64Array(x.length);
  const dWeight = new Float64Array(channels.length);
  const dBias = new Float64Array(channels.length);
  forEachRow(rowsOf(attributes), (places, row) => {
    const [mean, scale] = readStatistics(statistics.subarray(2 * row));
    const xHat = (at: number): number => (x[at] - mean) * scale;
    const dXHat = (at: number): number => dOut[at] * (weight?.[columnOf(channels, at)] ?? 1);
    const slope = sumOver(places, (at) => dXHat(at) * xHat(at)) / places.length;
    const level = isCentered ? sumOver(places, dXHat) / places.length : 0;
    for (const at of places) {
      dx[at] = (dXHat(at) - level - slope * xHat(at)) * scale + (dSum?.[at] ?? 0);
      dWeight[columnOf(channels, at)] += dOut[at] * xHat(at);
      dBias[columnOf(channels, at)] += dOut[at];
    }
  });
  if (outputs.dx) storeElements(outputs.dx, dx);
  if (outputs.dWeight) storeElements(outputs.dWeight, dWeight);
  if (outputs.dBias) storeElements(outputs.dBias, dBias);
}
