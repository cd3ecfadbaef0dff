import { sampledErrors } from '../sampled-check.js';
import { embedding, type Layer, lookUp, OPERANDS, type Step } from './step.js';

/** The relative error of each result of a step. The answer comes from the text, and owes nothing to the step's mask. */
export function checkStep({ sequence, results }: Step, layer: Layer): Promise<Record<string, number>> {
  const { tokens, lengths } = sequence;
  const documentOf = lengths.flatMap((length, document) => new Array(length).fill(document));
  const operands = OPERANDS.map((operand) => lookUp(embedding(operand, layer), tokens));
  const isVisible = (row: number, key: number): boolean => key <= row && documentOf[key] === documentOf[row];
  return sampledErrors({ ...layer, length: tokens.length }, operands, isVisible, results);
}
