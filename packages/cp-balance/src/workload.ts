import { argumentError } from '@wgops/core/internal';
import { classifyTiles, Mask } from '@wgops/mask';
import { defaultChunkSize } from './chunks.js';
import { needsOf, type Runs } from './needs.js';
import { type CostModel, elementScores, type TileSizeOptions, type Tiling, tileScores, tilingOf } from './scores.js';

/** How a sequence is cut into chunks, and what they are scored by. */
export interface ScoreOptions extends TileSizeOptions {
  /** Tokens in a chunk. By default a power of two that gives each rank at least 16 chunks, if tiles stay whole. */
  readonly chunkSize?: number;
  /** What a score counts; `'tiles'` by default. */
  readonly cost?: CostModel;
}

/** All that depends on the mask and its chunks but not on their assignment, which several plans can so share. */
export class Workload {
  readonly mask: Mask;
  readonly tiling: Tiling;
  readonly cost: CostModel;
  readonly scores: readonly number[];
  #needs?: Runs[];
  #canonical?: Int32Array;

  constructor(operator: string, mask: Mask, ranks: number, options: ScoreOptions) {
    if (!(mask instanceof Mask)) throw argumentError('INVALID_ARGUMENT', operator, 'mask', 'a Mask', mask);
    const length = mask.keyLength;
    if (mask.queryLength !== length) {
      const expected = `its keyLength, ${length}, since a token's query and key stay on one rank`;
      throw argumentError('INVALID_SHAPE', operator, 'mask.queryLength', expected, mask.queryLength);
    }
    const { chunkSize = defaultChunkSize(length, ranks), cost = 'tiles' } = options;
    if (cost !== 'tiles' && cost !== 'elements') {
      throw argumentError('INVALID_ARGUMENT', operator, 'cost', '"tiles" or "elements"', cost);
    }
    this.mask = mask;
    this.cost = cost;
    this.tiling = tilingOf(operator, length, chunkSize, options);
    this.scores = Object.freeze(
      cost === 'tiles'
        ? tileScores(classifyTiles(mask, { tileKeys: this.tiling.tileKeys }).bounds(), this.tiling)
        : elementScores(mask, this.tiling),
    );
  }

  /** For each query chunk, the key chunks that it sees. */
  get needs(): readonly Runs[] {
    this.#needs ??= needsOf(this.mask, this.tiling);
    return this.#needs;
  }

  /** The mask's canonical form. Shared, so never written to. */
  get canonical(): Int32Array {
    this.#canonical ??= this.mask.canonical();
    return this.#canonical;
  }
}
