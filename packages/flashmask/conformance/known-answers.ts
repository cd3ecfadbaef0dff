// Cases whose answers were not computed by this repository's reference, and so also test it.
import { type AttentionCase, casesOf, type Scenario } from './case.js';
import fixtures from './fixtures.json' with { type: 'json' };
import { causal, type Hiding, masked, nothing, records } from './hiding.js';

/** A mask from its records, one list for each of x0, x1 and so on. */
function columns(isCausal: boolean, ...values: number[][]): Hiding {
  return masked(records({ causal: isCausal, width: values.length }, (key) => values.map((column) => column[key])));
}

/** With every score 0 and `v[j] = j`, a row's result is the mean of the keys that it sees. */
function counting(name: string, hide: Hiding, out: number[], counts: number[]): Scenario {
  return {
    name,
    hide,
    queryLength: 8,
    headSize: 1,
    operands: { q: () => 0, k: () => 0, v: (_, { token }) => token },
    answers: { out, lse: counts.map(Math.log) },
  };
}

// biome-ignore format: a table
const closedForms: Scenario[] = [
  counting('causal, n = 1', columns(true, [3, 3, 3, 6, 6, 6, 6, 6]),
    [0, 0.5, 1, 3, 3.5, 4, 0, 0], [1, 2, 3, 1, 2, 3, 0, 0]),
  counting('causal, n = 2', columns(true, [2, 2, 4, 4, 8, 8, 8, 8], [6, 6, 6, 6, 8, 8, 8, 8]),
    [0, 0.5, 2, 2.5, 4, 4.5, 3, 3.5], [1, 2, 1, 2, 1, 2, 7, 8]),
  counting('not causal, n = 2', columns(false, [3, 3, 3, 8, 8, 8, 8, 8], [0, 0, 2, 3, 3, 3, 6, 7]),
    [0.5, 0.5, 1, 4, 4, 4, 4.5, 5], [2, 2, 3, 3, 3, 3, 4, 5]),
  counting('not causal, n = 4',
    columns(false, [8, 3, 4, 5, 6, 7, 8, 8], new Array(8).fill(8), [0, 0, 0, 1, 1, 1, 1, 1], [0, 0, 0, 2, 3, 4, 5, 6]),
    [3.5, 1, 1.5, 2.25, 3, 3.75, 4.5, 13 / 3], [8, 3, 4, 4, 4, 4, 4, 3]),
  {
    name: 'a hidden diagonal', queryLength: 2, headSize: 1, hide: columns(true, [0, 2]),
    operands: { v: [5, 7] }, answers: { out: [0, 7] }, vanishing: ['dq', 'dk'],
  },
  {
    name: 'a sink far above the only score', queryLength: 1, headSize: 1, sink: [100],
    operands: { q: [0] }, answers: { out: [0], lse: [100] }, vanishing: ['out', 'dq', 'dk', 'dv', 'dSink'],
  },
  {
    name: 'unequal lengths with a sink', queryLength: 4, keyLength: 8, headSize: 2, valueSize: 1,
    hide: columns(true, [1, 0, 4, 2, 4, 4, 4, 4]), scale: 0.5, sink: [0.5],
    operands: {
      q: [1, 0, 0, 1, 1, 1, -1, 2],
      k: (_, { token, feature }) => (feature === 0 ? (token % 3) - 1 : token % 2),
      v: (_, { token }) => token,
      dOut: () => 1,
    },
    answers: {
      out: [1.654483, 2.762643, 3.21795, 4.570928],
      lse: [1.706656, 1.93819, 2.031072, 2.226889],
      dq: [0.068692, 0.074049, 0.18246, 0.293695, 0.075349, 0.317761, -0.173017, 0.394258],
      dv: [0.110068, 0, 0.724887, 0.347425, 0.564494, 0.771818, 0.257411, 0.293203],
      dSink: [-2.659681],
    },
  },
];

const fromPyTorch = fixtures.cases.map(
  ({ causal: isCausal, ...fixture }): Scenario => ({ ...fixture, hide: isCausal ? causal : nothing }),
);

export const KNOWN_ANSWERS: readonly AttentionCase[] = [
  ...casesOf('closed forms', ['f32', 'f16'], closedForms),
  ...casesOf('PyTorch', ['f32', 'f16', 'bf16'], fromPyTorch),
];
