// Each way of hiding keys, twice: as the options that say it, and as a predicate that owes nothing to the library.
import type { Context } from '@wgops/core';
import { type AttentionOptions, type Mask, masks, prepareMask } from '@wgops/flashmask';
import { uniformSource } from '@wgops/testing';
import { type ByElement, ownKey, type Sizes } from './reference.js';

/** What a case hides, once its sizes are known. */
export type Hiding = (sizes: Sizes) => {
  options(context: Context): AttentionOptions;
  readonly isVisible: ByElement<boolean>;
  /** Those of the rows and of the keys, if the options give any. */
  readonly positions?: readonly (readonly number[])[];
};

/** A `Mask`, with what it should mean. */
export interface Pattern {
  readonly mask: Mask;
  readonly isVisible: ByElement<boolean>;
}

/** The ways that a mask can reach attention. */
export type MaskForm = 'Mask' | 'tensor' | 'prepared';

/** One of the four record formats. */
export interface Format {
  readonly causal: boolean;
  readonly width: number;
}

export const FORMATS: readonly Format[] = [
  { causal: true, width: 1 },
  { causal: true, width: 2 },
  { causal: false, width: 2 },
  { causal: false, width: 4 },
];

export const TILE = 128;

export const nothing: Hiding = () => ({ options: () => ({}), isVisible: () => true });

/** `causal` and `windowSize`, which are anchored at the bottom right. */
export function band(options: Pick<AttentionOptions, 'causal' | 'windowSize'>): Hiding {
  const { causal, windowSize = Number.POSITIVE_INFINITY } = options;
  const [left, right] = typeof windowSize === 'number' ? [windowSize, windowSize] : windowSize;
  return (sizes) => ({
    options: () => options,
    isVisible(row, key, item): boolean {
      const own = ownKey(sizes, row, item);
      return key >= own - left && key <= own + (causal ? 0 : right);
    },
  });
}

export const causal: Hiding = band({ causal: true });

export function masked(pattern: Pattern | ((sizes: Sizes) => Pattern), form: MaskForm = 'Mask'): Hiding {
  return (sizes) => {
    const { mask, isVisible } = typeof pattern === 'function' ? pattern(sizes) : pattern;
    const { causal, queryLength } = mask;
    return {
      isVisible,
      options(context): AttentionOptions {
        if (form === 'Mask') return { mask };
        const tensor = context.tensor(mask.rowIndices(), mask.shape, 'i32');
        return form === 'tensor' ? { mask: tensor, causal } : { mask: prepareMask(tensor, { causal, queryLength }) };
      },
    };
  };
}

/** `hiding`, narrowed to a window. */
export function windowed(hiding: Hiding, windowSize: AttentionOptions['windowSize']): Hiding {
  return (sizes) => {
    const [{ options, isVisible }, window] = [hiding(sizes), band({ windowSize })(sizes)];
    return {
      options: (context) => ({ ...options(context), windowSize }),
      isVisible: (...element) => isVisible(...element) && window.isVisible(...element),
    };
  };
}

/** Rows and keys that are pieces of a longer sequence, with a window in that. */
export function atPositions(
  ofRow: (row: number) => number,
  ofKey: (key: number) => number,
  windowSize?: number,
): Hiding {
  return ({ queryLength, keyLength }) => {
    const positions = [
      Array.from({ length: queryLength }, (_, row) => ofRow(row)),
      Array.from({ length: keyLength }, (_, key) => ofKey(key)),
    ];
    return {
      positions,
      isVisible: (row, key) => windowSize === undefined || Math.abs(ofRow(row) - ofKey(key)) <= windowSize,
      options(context): AttentionOptions {
        const [queryPositions, keyPositions] = positions.map((side) => context.tensor(side, [side.length], 'i32'));
        return {
          mask: prepareMask(masks.full(keyLength, { queryLength }), { queryPositions, keyPositions, windowSize }),
        };
      },
    };
  };
}

/** The plane of `[batch, heads]` that serves a batch item and a query head. */
function planeOf([batch, heads]: readonly number[], item: number, head: number, { queryHeads }: Sizes): number {
  return (batch === 1 ? 0 : item) * heads + Math.floor((head * heads) / queryHeads);
}

/** Raw records, from a function that gives each key's. `planes` is their batch size and number of heads. */
export function records(
  { causal, width }: Format,
  recordOf: (key: number, plane: number, sizes: Sizes) => readonly number[],
  planes: readonly [number, number] = [1, 1],
): (sizes: Sizes) => Pattern {
  return (sizes) => {
    const { queryLength, keyLength } = sizes;
    const all = Array.from({ length: planes[0] * planes[1] * keyLength }, (_, at) =>
      recordOf(at % keyLength, Math.floor(at / keyLength), sizes),
    );
    return {
      mask: masks.fromRowIndices(all.flat(), [...planes, keyLength, width], { causal, queryLength }),
      isVisible(row, key, item, head): boolean {
        const [x0, x1, x2, x3] = all[planeOf(planes, item, head, sizes) * keyLength + key];
        if (causal) return key <= ownKey(sizes, row, item) && (row < x0 || (width === 2 && row >= x1));
        return width === 2 ? row < x0 && row >= x1 : !(x0 <= row && row < x1) && !(x2 <= row && row < x3);
      },
    };
  };
}

/** One that gives every format tiles of all three kinds, which a test confirms. */
const SEED = 12;

/**
 * Records that are near one another within a key tile, so that tiles of all three kinds arise. Intervals overlap,
 * run backwards, cross the diagonal and pass the last row.
 */
export function randomRecords(format: Format, planes?: readonly [number, number]): (sizes: Sizes) => Pattern {
  const recordOf = (key: number, plane: number, { queryLength }: Sizes): number[] => {
    const [ofTile, ofKey] = [Math.floor(key / TILE), key + 100].map((seed) =>
      uniformSource(SEED + 1000 * plane + seed),
    );
    const values = Array.from({ length: format.width }, () => Math.floor(queryLength * (ofTile() + ofKey() / 5)));
    // In this format the rows between the two values are the visible ones, and most tiles should have some.
    return format.width === 2 && !format.causal && Math.floor(key / TILE) !== 1 ? values.sort((a, b) => b - a) : values;
  };
  return records(format, recordOf, planes);
}

/** `hiding`, and a block mask of `planes` batch items and heads that shows the blocks that `shows` picks. */
export function withBlocks(
  hiding: Hiding,
  planes: readonly [number, number],
  shows: (rowBlock: number, keyBlock: number, plane: number) => boolean,
  dtype: 'bool' | 'i32' = 'bool',
): Hiding {
  return (sizes) => {
    const { options, isVisible } = hiding(sizes);
    const [rows, keys] = [sizes.queryLength, sizes.keyLength].map((length) => Math.ceil(length / TILE));
    const blocks = Array.from({ length: planes[0] * planes[1] * rows * keys }, (_, at) =>
      Number(shows(Math.floor(at / keys) % rows, at % keys, Math.floor(at / keys / rows))),
    );
    return {
      options: (context) => ({
        ...options(context),
        blockMask: context.tensor(blocks, [...planes, rows, keys], dtype),
      }),
      isVisible: (row, key, item, head) =>
        isVisible(row, key, item, head) &&
        shows(Math.floor(row / TILE), Math.floor(key / TILE), planeOf(planes, item, head, sizes)),
    };
  };
}
