import { call, type Draw, type FuzzCalls, type PlannedCall, type PlannedTensor } from '@wgops/testing/fuzz';
import { masks, tileKinds } from '../src/index.js';

/** A square mask of any family. */
export function anyMask(draw: Draw, length: number): PlannedCall {
  const upTo = (most: number): number => draw.integer(0, most);
  const parts = draw.parts(length);
  const families = [
    () => call(masks.full, length),
    () => call(masks.causal, length),
    () => call(masks.slidingWindow, length, 1 + upTo(length)),
    () => call(masks.globalWindow, length, { global: upTo(length), left: upTo(9), right: upTo(9) }),
    () => call(masks.prefixLmCausal, length, upTo(length)),
    () => call(masks.causalDocument, parts.slice(1), { totalLength: length }),
    () => call(masks.document, parts),
    () => call(masks.windowedDocument, parts, 1 + upTo(length)),
    () => call(masks.chunkedDocument, parts, 1 + upTo(length)),
    () => call(masks.bidirectionalSpans, parts, [[upTo(parts[0]), parts[0]]]),
    () => call(masks.causalBlockwise, parts),
    () => call(masks.sharedQuestion, [{ question: parts[0], answers: parts.slice(1) }]),
    () =>
      call(
        masks.prefixLmDocument,
        parts.map((part) => ({ length: part, prefix: upTo(part) })),
      ),
    () => call(masks.fromDocumentIds, draw.list(length, () => upTo(3)).sort(), draw.some({ causal: true })),
    () =>
      call(
        masks.eviction,
        draw.list(length, (key) => key + 1 + upTo(length - key - 1)),
      ),
  ];
  return draw.pick(families)();
}

/** Records with any values from 0 to just past the last row, in one of the formats that `causal` allows. */
export function anyRecords(draw: Draw, planes: number[], rows: number, keys: number, causal: boolean): PlannedTensor {
  return draw.integers([...planes, keys, draw.pick(causal ? [1, 2] : [2, 4])], 0, rows + 1);
}

export const fuzzCalls: FuzzCalls = {
  tileKinds(draw): PlannedCall {
    const [queryLength, causal] = [draw.length(), draw.chance(0.5)];
    const records = anyRecords(draw, [draw.length(2), draw.length(3)], queryLength, draw.length(), causal);
    const tiles = draw.some({ tileRows: draw.length(130, 1), tileKeys: draw.length(130, 1) });
    return call(tileKinds, records, { causal, queryLength, ...tiles });
  },
};
