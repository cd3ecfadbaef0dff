// The expressions that make-numpy-fixture.py recorded, whose format it describes.
import type { DType, Shape } from '@wgops/core';
import { sizeOf } from '@wgops/core/internal';
import type { Trial } from '@wgops/testing';
import { ellipsis, slice } from '../src/index.js';
import { callsOf, type Expression, type IndexingCase } from './expression.js';
import lines from './numpy-fixture.json' with { type: 'json' };

export interface Recorded extends Expression {
  readonly text: string;
  /** Absent if NumPy refused it. */
  readonly outcome?: { shape: Shape; valuesShape: Shape; get: number; put: number; add: number };
}

function numbersIn(text: string, separator: string): number[] {
  return text === '' ? [] : text.split(separator).map(Number);
}

function parseItem(word: string): Expression['items'][number] {
  if (word === 'null') return null;
  if (word === '...') return ellipsis;
  if (word.includes(':')) return slice(...word.split(':').map((part) => (part === '' ? null : Number(part))));
  if (!word.includes('=')) return Number(word);
  const [shape, data] = word.slice(1).split('=');
  const dtype = word.startsWith('b') ? 'bool' : 'i32';
  return { dtype, shape: numbersIn(shape, 'x'), data: numbersIn(data, dtype === 'bool' ? '' : ',') };
}

function parseLine(line: string): Recorded {
  const [source, index, outcome] = line.split('|');
  const words = index.split(' ').filter(Boolean);
  const along = words[0]?.startsWith('along') ? Number(words.shift()?.slice('along'.length)) : undefined;
  const expression = {
    text: `${source}[${index}]`,
    source: numbersIn(source, 'x'),
    items: words.map(parseItem),
    along,
  };
  if (outcome === 'refused') return expression;
  const [shape, valuesShape, [get], [put], [add]] = outcome.split(' ').map((field) => numbersIn(field, 'x'));
  return { ...expression, outcome: { shape, valuesShape, get, put, add } };
}

export const RECORDED: readonly Recorded[] = lines.map(parseLine);

type Accepted = Recorded & Required<Pick<Recorded, 'outcome'>>;

const counting = (shape: Shape): number[] => [...new Array(sizeOf(shape)).keys()];
const checksum = (values: Iterable<number>): number =>
  [...values].reduce((sum, value) => (31 * sum + value) % 99991, 0);

function trialOf(dtype: DType, expressions: readonly Accepted[]): Trial {
  const answers = expressions.map(({ text, along, outcome: { shape, get, put, add } }) => [
    text,
    { values: [...shape, get, add, ...(along === undefined ? [put] : [])] },
  ]);
  return {
    expected: Object.fromEntries(answers),
    run: async (context) => {
      const results = expressions.map(async (expression) => {
        const { source, text, outcome } = expression;
        const { get, put, add } = callsOf(context, expression);
        const x = context.tensor(counting(source), source, dtype);
        const data = counting(outcome.valuesShape).map((at) => 1 + ((7 * at) % 61));
        const values = context.tensor(data, outcome.valuesShape, dtype);
        const outputs = [get(x), add(x, values), ...(put ? [put(x, values)] : [])];
        const elements = await Promise.all(outputs.map((output) => output.read()));
        return [text, [...outputs[0].shape, ...elements.map(checksum)]];
      });
      return Object.fromEntries(await Promise.all(results));
    },
  };
}

const accepted = RECORDED.filter((recorded): recorded is Accepted => recorded.outcome !== undefined);

function caseOf(dtype: DType, from: number, to: number, backends?: readonly string[]): IndexingCase {
  const trial = (): Trial => trialOf(dtype, accepted.slice(from, to));
  return { group: "NumPy's answers", name: `expressions ${from} to ${to - 1}`, dtype, backends, trial };
}

/** The rules are the host's, whatever the back end, and a software driver is slow to compile: WebGPU runs a part. */
export const numpyCases: readonly IndexingCase[] = [caseOf('f32', 0, accepted.length, ['cpu']), caseOf('f16', 0, 6)];
