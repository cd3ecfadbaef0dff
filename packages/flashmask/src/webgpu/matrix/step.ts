// The stages of one step on the matrix units.
import { type Code, type FragmentPlace, matrixSyntax, unroll, wgsl } from '@wgops/core/kernel';
import { noteWords } from '../sweep/notes.js';
import { type Operand, ROLES } from '../sweep/roles.js';
import { weighStep } from '../sweep/weigh.js';
import { fragmentPlace, laneQuad, rescaleSums } from './fragments.js';
import {
  fragmentsAcross,
  laneRows,
  type MatrixConfig,
  matrixTile,
  noteCount,
  rowArray,
  streamBuffers,
  streamStride,
} from './geometry.js';

/** Where one of a streamed tensor's buffers starts, if it has two. `buffer` is 0 or 1. */
export function bufferStart(config: MatrixConfig, tensor: Operand, buffer: string): string | undefined {
  return streamBuffers(config, tensor) > 1 ? `${buffer} * ${config.step * streamStride(config, tensor)}u` : undefined;
}

/** A fragment of the streamed step, counted in fragments down and across. */
function streamedPlace(
  config: MatrixConfig,
  tensor: Operand,
  buffer: string,
  down: number,
  across: number,
): FragmentPlace {
  const stride = streamStride(config, tensor);
  const offset = `${config.fragment * (down * stride + across / 8)}u`;
  return {
    array: `${tensor}Step`,
    offset: [bufferStart(config, tensor, buffer), offset].filter(Boolean).join(' + '),
    stride,
  };
}

/** `products = owned · streamedᵀ`. Each right operand is loaded once and serves every band. */
export function takeProducts(config: MatrixConfig, buffer: string): Code {
  const { bands, fragment, step } = config;
  const matrix = matrixSyntax(fragment);
  const eachBlock = (body: (band: number, down: number) => string): string =>
    unroll(step / fragment, (down) => unroll(bands, (band) => body(band, down)));
  return ROLES[config.pass].products.map(({ owned, streamed }, product) => {
    const multiply = (across: number, down: number): string => wgsl`
      let right${across}_${down} = ${matrix.rightTransposed(streamedPlace(config, streamed, buffer, down, across))};
      ${unroll(bands, (band) => matrix.accumulate(`block${band}_${down}`, `${owned}${band}_${across}`, `right${across}_${down}`))}`;
    const place = (band: number, down: number): FragmentPlace =>
      fragmentPlace(config, rowArray(config, 'products'), band, product * step + down * fragment);
    return wgsl`
      {
        ${eachBlock((band, down) => `var block${band}_${down} = ${matrix.zero};`)}
        ${unroll(fragmentsAcross(config, owned), (across) => unroll(step / fragment, (down) => multiply(across, down)))}
        ${eachBlock((band, down) => matrix.store(place(band, down), `block${band}_${down}`))}
      }`;
  });
}

/** `sums += weights · streamed`. */
export function addToSums(config: MatrixConfig, buffer: string): Code {
  const { bands, fragment, step } = config;
  const matrix = matrixSyntax(fragment);
  return ROLES[config.pass].sums.map(({ result, streamed }, sum) =>
    unroll(step / fragment, (down) => {
      const place = (band: number): FragmentPlace =>
        fragmentPlace(config, rowArray(config, 'weights'), band, sum * step + down * fragment);
      const multiply = (across: number): string => wgsl`
        let right${across} = ${matrix.right(streamedPlace(config, streamed, buffer, down, across))};
        ${unroll(bands, (band) => matrix.accumulate(`${result}Sum${band}_${across}`, `left${band}`, `right${across}`))}`;
      return wgsl`
        {
          ${unroll(bands, (band) => `let left${band} = ${matrix.left(place(band))};`)}
          ${unroll(fragmentsAcross(config, result), multiply)}
        }`;
    }),
  );
}

/** Brings the step's notes into `notes`, one word a thread, around the work `between`. */
export function bringNotes(config: MatrixConfig, between: Code): string {
  const [words, count, { threads }] = [noteWords(config), noteCount(config), matrixTile(config)];
  // Keys' records matter only in a masked step.
  const isOptional = ROLES[config.pass].side === 'query' && !config.hasDropout;
  const each = (body: (round: number, index: string) => string): string =>
    unroll(Math.ceil(count / threads), (round) => {
      const index = `(thread + ${round * threads}u)`;
      return `if (${isOptional ? 'needsMask(at) && ' : ''}${index} < ${count}u) { ${body(round, index)} }`;
    });
  return wgsl`
    ${unroll(Math.ceil(count / threads), (round) => `var note${round} = vec4u();`)}
    ${each((round, index) => `note${round} = fetchNote(line, at.token + ${index} / ${words}u * 4u, ${index} % ${words}u);`)}
    ${between}
    ${each((round, index) => `notes[${index}] = note${round};`)}`;
}

export function weigh(config: MatrixConfig): string {
  const { step } = config;
  const words = noteWords(config);
  return weighStep(config, {
    rows: laneRows(config),
    quads: step / 8,
    token: (quad) => `at.token + 4u * parity + ${8 * quad}u`,
    product: (product, row, quad) => laneQuad(config, rowArray(config, 'products'), row, product * step + 8 * quad),
    note: (quad, word) => `notes[parity * ${words}u + ${2 * quad * words + word}u]`,
    rowMax: (value) => `pairMax(${value})`,
    put: (sum, row, quad, value) =>
      `${laneQuad(config, rowArray(config, 'weights'), row, sum * step + 8 * quad)} = toOperand(${value});`,
  });
}

/** The barrier after weighing. In the forward it also carries the news that some row's reference has moved. */
export function publishWeights(config: MatrixConfig): string {
  if (config.pass !== 'forward') return 'workgroupBarrier();';
  const hasMoved = Array.from({ length: laneRows(config) }, (_, row) => `rescale${row} != 1.0`).join(' || ');
  // The flag names the step, so it never needs clearing.
  return wgsl`
    if (${hasMoved}) { atomicStore(&rescaleAt, at.token + 1u); }
    if (workgroupUniformLoad(&rescaleAt) == at.token + 1u) {
      ${rescaleSums(config)}
    }`;
}
