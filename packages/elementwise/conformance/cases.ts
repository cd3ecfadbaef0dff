// What the cases of the formulas share.
import type { Tensor } from '@wgops/core';
import type { Case, Expected, Results, Trial } from '@wgops/testing';

/** A case that works out its own trial. */
export interface OwnCase extends Case {
  trial(): Trial;
}

/** An operator with its types set aside, so that tables can hold any. */
export type AnyFunction = (...operands: (Tensor | number | { out?: Tensor })[]) => Tensor;

/** The relative size of the last place of an f32. */
export const ULP = 2 ** -23;

const SPECIAL: Readonly<Record<string, number>> = { inf: Number.POSITIVE_INFINITY, '-inf': Number.NEGATIVE_INFINITY };

/** The numbers of a fixture. */
export function parse(text: string): number[] {
  return text.split(' ').map((word) => SPECIAL[word] ?? Number(word));
}

/** One element's answer. It may be off by `tolerance` of its size, or by `slack`, whichever is more. */
export interface Point {
  readonly tensor: string;
  readonly index: number;
  /** The operands, for the report. */
  readonly at: string;
  readonly value: number;
  readonly tolerance: number;
  readonly slack?: number;
}

/** A trial that judges elements one by one, since a norm would let the largest hide errors in the rest. */
export function pointwise(
  points: readonly Point[],
  run: (...given: Parameters<Trial['run']>) => Record<string, Tensor>,
): Trial {
  const nameOf = ({ tensor, at }: Point): string => `${tensor} at ${at}`;
  const answerOf = ({ value, tolerance, slack = 0 }: Point): Expected => ({
    values: [Math.fround(value)],
    tolerance,
    floor: slack && slack / tolerance,
  });
  return {
    expected: Object.fromEntries(points.map((point) => [nameOf(point), answerOf(point)])),
    async run(context, variant): Promise<Results> {
      const reads = Object.entries(run(context, variant)).map(async ([name, tensor]) => [name, await tensor.read()]);
      const read = Object.fromEntries(await Promise.all(reads));
      return Object.fromEntries(points.map((point) => [nameOf(point), [read[point.tensor][point.index]]]));
    },
  };
}
