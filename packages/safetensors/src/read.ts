import { argumentError } from '@wgops/core/internal';
import { readHeader } from './header.js';
import { checkpointOf, type Safetensors } from './safetensors.js';
import type { Source } from './source.js';

/** What is needed of a `Blob` or a `File`. An object that fetches ranges of a URL serves too. */
export interface BlobLike {
  /** The number of bytes. */
  readonly size: number;
  /** What messages call it. */
  readonly name?: string;
  /** The bytes from `start` up to `end`. */
  slice(
    start: number,
    end: number,
  ): {
    /** Reads them. */
    arrayBuffer(): Promise<ArrayBuffer>;
  };
}

const OPERATOR = 'readSafetensors';

/**
 * Opens a safetensors file that is in a `Blob` or in memory, and checks its header against its size. A `File` stays
 * on disk until a tensor is loaded. Bytes are not copied, so leave them as they are until then.
 */
export async function readSafetensors(data: BlobLike | Uint8Array | ArrayBuffer): Promise<Safetensors> {
  const source = sourceOf(data instanceof ArrayBuffer ? new Uint8Array(data) : data);
  return checkpointOf(source.name, [await readHeader(OPERATOR, source)], [source]);
}

function sourceOf(data: BlobLike | Uint8Array): Source {
  if (data instanceof Uint8Array) {
    // The `slice` of Node's Buffer makes no copy.
    const read: Source['read'] = async (offset, length) =>
      new Uint8Array(data.subarray(offset, offset + length)).buffer;
    return { name: 'the data', size: data.length, read };
  }
  if (typeof data?.size !== 'number' || typeof data.slice !== 'function') {
    throw argumentError('INVALID_ARGUMENT', OPERATOR, 'data', 'a Blob, a Uint8Array or an ArrayBuffer', data);
  }
  const read: Source['read'] = (offset, length) => data.slice(offset, offset + length).arrayBuffer();
  return { name: data.name ?? 'the data', size: data.size, read };
}
