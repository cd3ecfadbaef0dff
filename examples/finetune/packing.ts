// Samples end to end, with no padding. The order depends only on the seed, so a run can take it up at any step.
import { type Mask, masks } from '@wgops/flashmask';
import { uniformSource } from '@wgops/testing';
import type { Sample } from './samples.js';

/** The samples of one forward and backward pass. */
export type Pack = readonly Sample[];

/** A pack as one sequence. */
export interface Batch extends Pick<Sample, 'tokens' | 'positions' | 'rows' | 'labels'> {
  readonly mask: Mask;
  readonly samples: number;
  /** For each target, the number of its sample, and 1 in a chosen answer or −1 in a rejected one. */
  readonly owners: Int32Array;
  readonly signs: Float32Array;
}

export function shuffled<T>(items: readonly T[], seed: number): T[] {
  const random = uniformSource(seed);
  return items
    .map((item) => ({ item, key: random() }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
}

/** Fills each pack in turn, as far as the next sample fits within `tokens`. */
export function packsOf(samples: readonly Sample[], tokens: number): Pack[] {
  const packs: Sample[][] = [];
  let room = 0;
  for (const sample of samples) {
    if (sample.tokens.length > room) {
      packs.push([]);
      room = tokens;
    }
    packs[packs.length - 1].push(sample);
    room -= sample.tokens.length;
  }
  return packs;
}

export interface Order {
  readonly tokens: number;
  readonly packsPerStep: number;
  readonly seed: number;
}

/** The packs of each step of one epoch. The last step may have fewer. */
export function epochOf(samples: readonly Sample[], epoch: number, { tokens, packsPerStep, seed }: Order): Pack[][] {
  const packs = packsOf(shuffled(samples, seed + Math.imul(epoch + 1, 0x9e3779b9)), tokens);
  return Array.from({ length: Math.ceil(packs.length / packsPerStep) }, (_, step) =>
    packs.slice(step * packsPerStep, (step + 1) * packsPerStep),
  );
}

/** The packs of each step, for ever. */
export function* stepsOf(samples: readonly Sample[], order: Order): Generator<Pack[], never> {
  for (let epoch = 0; ; epoch++) yield* epochOf(samples, epoch, order);
}

export function batchOf(pack: Pack): Batch {
  const total = (field: 'tokens' | 'rows'): number => pack.reduce((sum, sample) => sum + sample[field].length, 0);
  const [tokens, positions] = [0, 1].map(() => new Int32Array(total('tokens')));
  const [rows, labels, owners] = [0, 1, 2].map(() => new Int32Array(total('rows')));
  const signs = new Float32Array(rows.length).fill(-1);
  let [start, target] = [0, 0];
  for (const [owner, sample] of pack.entries()) {
    tokens.set(sample.tokens, start);
    positions.set(sample.positions, start);
    for (const [at, row] of sample.rows.entries()) rows[target + at] = start + row;
    labels.set(sample.labels, target);
    owners.fill(owner, target, target + sample.rows.length);
    signs.fill(1, target, target + (sample.chosen ?? 0));
    start += sample.tokens.length;
    target += sample.rows.length;
  }
  const mask = masks.sharedQuestion(pack.flatMap(({ blocks }) => blocks));
  return { tokens, positions, mask, samples: pack.length, rows, labels, owners, signs };
}
