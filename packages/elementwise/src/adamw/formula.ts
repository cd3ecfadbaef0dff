import { type Expression, input, rewrite } from '../generator/expression.js';
import { inputNames, type Program } from '../generator/program.js';
import { add, div, mul, sub } from '../operators/arithmetic.js';
import { sqrt } from '../operators/exponential.js';
import { lerp } from '../operators/lerp.js';
import { where } from '../operators/selection.js';
import { tanh } from '../operators/sigmoids.js';

/** The step's operands, in the order of the program's inputs. */
export const OPERANDS = [
  'weight',
  'gradient',
  'm',
  'v',
  'step',
  'lossScale',
  'onlyIf',
  'learningRate',
  'eps',
  /** `1 − learningRate · weightDecay` */
  'decayFactor',
  'oneMinusBeta1',
  'oneMinusBeta2',
  /** `−log β / 2` */
  'rate1',
  'rate2',
] as const;

export type OperandName = (typeof OPERANDS)[number];

/** `1 − βᵗ`, by `1 − e⁻²ᵃ = 2 tanh a / (1 + tanh a)`. The subtraction would lose three digits of `1 − 0.999`. */
function biasCorrection(rate: Expression, step: Expression): Expression {
  const tangent = tanh(mul(rate, step));
  return div(mul(2, tangent), add(1, tangent));
}

const programs: Program[] = [];

/** The new weight, the new moments, and the weight again if there is a tensor to copy it to. */
export function adamWProgram(copies: boolean): Program {
  programs[Number(copies)] ??= trace(copies);
  return programs[Number(copies)];
}

function trace(copies: boolean): Program {
  const named = Object.fromEntries(OPERANDS.map((name, at) => [name, input('number', at)]));
  const {
    weight,
    gradient,
    m,
    v,
    step,
    lossScale,
    learningRate,
    eps,
    decayFactor,
    oneMinusBeta1,
    oneMinusBeta2,
    rate1,
    rate2,
  } = named;
  const onlyIf = input('bool', OPERANDS.indexOf('onlyIf'));

  const g = div(gradient, lossScale);
  const nextM = lerp(m, g, oneMinusBeta1);
  const nextV = add(mul(v, sub(1, oneMinusBeta2)), mul(mul(oneMinusBeta2, g), g));
  const denominator = add(div(sqrt(nextV), sqrt(biasCorrection(rate2, step))), eps);
  const stepSize = div(learningRate, biasCorrection(rate1, step));
  const nextWeight = where(onlyIf, sub(mul(weight, decayFactor), mul(stepSize, div(nextM, denominator))), weight);

  const results = rewrite([nextWeight, where(onlyIf, nextM, m), where(onlyIf, nextV, v), nextWeight]);
  const outputs = ['weight', 'm', 'v', 'copyTo'].slice(0, copies ? 4 : 3);
  const inputs = inputNames(OPERANDS.length);
  return { name: 'adamW', inputs, outputs, results: results.slice(0, outputs.length), fastMath: true };
}
