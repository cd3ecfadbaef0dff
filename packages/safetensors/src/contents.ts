// What a save is to write, checked and noted before its first wait.
import { Tensor, WgopsError } from '@wgops/core';
import { argumentError, versionOf } from '@wgops/core/internal';
import { checkTensor } from '@wgops/core/kernel';
import { METADATA_KEY } from './header.js';
import { isRecord } from './source.js';

/** A tensor as it was when the save was called. */
export interface SavedTensor {
  readonly name: string;
  readonly tensor: Tensor;
  /** In the file, where a bool is one byte and an odd number of halves is not padded. */
  readonly byteLength: number;
  /** Throws if the tensor has been disposed or overwritten since. */
  checkUnchanged(): void;
}

/** The tensors and metadata of a file, or of all the shards of a checkpoint. */
export interface Contents {
  readonly tensors: readonly SavedTensor[];
  readonly metadata: Readonly<Record<string, string>>;
}

const ELEMENT_BYTES = { f32: 4, u32: 4, i32: 4, bf16: 2, f16: 2, bool: 1 };

/** Checks a save's arguments. What the caller later does to the two objects does not matter. */
export function contentsOf(operator: string, tensors: unknown, metadata: unknown = {}): Contents {
  if (!isRecord(tensors) || tensors instanceof Tensor) {
    throw argumentError('INVALID_ARGUMENT', operator, 'tensors', 'an object of tensors by name', tensors);
  }
  if (!isRecord(metadata)) throw argumentError('INVALID_ARGUMENT', operator, 'metadata', 'an object', metadata);
  for (const [key, value] of Object.entries(metadata)) {
    checkText(operator, 'each key of metadata', key);
    checkText(operator, `metadata[${JSON.stringify(key)}]`, value);
  }
  return {
    tensors: Object.entries(tensors).map(([name, tensor]) => noteTensor(operator, name, tensor)),
    metadata: { ...metadata } as Record<string, string>,
  };
}

/** UTF-8 cannot hold half of a surrogate pair, and the reference library refuses a header that escapes one. */
function checkText(operator: string, argument: string, text: unknown): void {
  if (typeof text !== 'string') throw argumentError('INVALID_ARGUMENT', operator, argument, 'a string', text);
  if (/\p{Surrogate}/u.test(text)) throw argumentError('INVALID_ARGUMENT', operator, argument, 'valid Unicode', text);
}

function noteTensor(operator: string, name: string, tensor: unknown): SavedTensor {
  checkText(operator, 'each name', name);
  if (name === METADATA_KEY) {
    throw new WgopsError('INVALID_ARGUMENT', operator, `the format reserves the name ${METADATA_KEY}`);
  }
  const argument = `tensors[${JSON.stringify(name)}]`;
  checkTensor(operator, argument, tensor);
  const version = versionOf(tensor);
  const checkUnchanged = (): void => {
    if (!tensor.disposed && versionOf(tensor) === version) return;
    const [code, event] = tensor.disposed
      ? (['DISPOSED', 'disposed'] as const)
      : (['OVERWRITTEN', 'overwritten'] as const);
    throw new WgopsError(
      code,
      operator,
      `${argument}, ${tensor}, was ${event} while it was being saved: await the save`,
    );
  };
  return { name, tensor, byteLength: tensor.size * ELEMENT_BYTES[tensor.dtype], checkUnchanged };
}
