// From documents to batches. A batch is one sequence with no padding: the mask keeps its pieces apart.
import { uniformSource } from '@wgops/testing';
import { countTokens } from '../start/text.js';
import type { Config } from './config.js';

/** The label of a document's last token, which has nothing to predict. */
export const NO_LABEL = -100;

/** Pieces of documents, one after another. */
export interface Sequence {
  readonly tokens: Uint8Array;
  /** Each token's place in its piece. */
  readonly positions: Int32Array;
  readonly lengths: readonly number[];
}

export interface Batch extends Sequence {
  /** The token that follows each in its document. */
  readonly labels: Int32Array;
}

/** A token of the documents. */
type Place = readonly [document: number, offset: number];

/** Packs a window from each of `starts`. The documents form a ring, so one that reaches the end goes on at the first. */
export function packWindows(documents: readonly Uint8Array[], starts: readonly Place[], window: number): Batch {
  const tokens = new Uint8Array(starts.length * window);
  const positions = new Int32Array(tokens.length);
  const labels = new Int32Array(tokens.length).fill(NO_LABEL);
  const lengths: number[] = [];
  let at = 0;
  for (let [document, offset] of starts) {
    for (const end = at + window; at < end; [document, offset] = [(document + 1) % documents.length, 0]) {
      const piece = documents[document].subarray(offset, offset + end - at);
      tokens.set(piece, at);
      labels.set(documents[document].subarray(offset + 1, offset + 1 + piece.length), at);
      for (let position = 0; position < piece.length; position++) positions[at++] = position;
      lengths.push(piece.length);
    }
  }
  return { tokens, positions, lengths, labels };
}

/** The function that gives a run's next batch. Every token is as likely as any other to start a window. */
export function batchesOf(documents: readonly Uint8Array[], { windows, window, seed }: Config): () => Batch {
  // A lone token has no label, and a batch of them would have no loss.
  const ring = documents.filter(({ length }) => length > 1);
  if (ring.length === 0) throw new Error('there is nothing to learn: a document needs at least two bytes');
  const total = countTokens(ring);
  const random = uniformSource(seed);
  const randomPlace = (): Place => {
    let [document, offset] = [0, Math.floor(random() * total)];
    while (offset >= ring[document].length) offset -= ring[document++].length;
    return [document, offset];
  };
  return () => packWindows(ring, Array.from({ length: windows }, randomPlace), window);
}
