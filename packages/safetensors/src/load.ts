import { type Context, type DType, type Tensor, WgopsError } from '@wgops/core';
import { checkFits, isHalf } from '@wgops/core/internal';
import { STORED_TYPES, type StoredType } from './dtypes.js';
import type { StoredTensor } from './header.js';

/** Core's error, or one of this file's, with the tensor and the file that it is about. */
function withOrigin(error: unknown, operator: string, { name, storedAs, source }: StoredTensor): unknown {
  if (!(error instanceof WgopsError)) return error;
  const detail = error.message.slice(`${error.operator}: `.length);
  // Core blames its caller's data for a value that does not fit.
  const code = error.code === 'INVALID_ARGUMENT' ? 'INVALID_DTYPE' : error.code;
  return new WgopsError(code, operator, `${JSON.stringify(name)} (${storedAs}) in ${source.name}: ${detail}`);
}

/**
 * Checks all that the header can tell about loading a tensor, as `asked` or else as its own dtype. Gives the function
 * that then loads it.
 */
export function prepareLoad(
  operator: string,
  context: Context,
  stored: StoredTensor,
  asked: DType | undefined,
): () => Promise<Tensor> {
  const { source, storedAs, shape, offset, byteLength } = stored;
  const fail = (error: unknown): never => {
    throw withOrigin(error, operator, stored);
  };
  const { dtype: own, isNative, decode }: Partial<StoredType> = STORED_TYPES.get(storedAs) ?? {};
  if (!own || !decode) return fail(new WgopsError('INVALID_DTYPE', operator, 'wgops cannot read this dtype'));
  const dtype = asked ?? own;
  try {
    checkFits(operator, context, shape, dtype);
  } catch (error) {
    fail(error);
  }

  const upload = (bytes: ArrayBuffer): Tensor => {
    if (bytes.byteLength < byteLength) {
      throw new WgopsError('INVALID_FORMAT', operator, 'the file has been truncated since it was opened');
    }
    if (isNative && dtype === own) {
      return context.tensorFromBits(isHalf(dtype) ? new Uint16Array(bytes) : new Uint32Array(bytes), shape, dtype);
    }
    const values = decode(bytes);
    if (!asked && values instanceof Float64Array) checkExactInF32(operator, values);
    return context.tensor(values, shape, dtype);
  };
  return () => source.read(offset, byteLength).then(upload).catch(fail);
}

function checkExactInF32(operator: string, values: Float64Array): void {
  const at = values.findIndex((value) => !Object.is(Math.fround(value), value));
  if (at < 0) return;
  const detail = `data[${at}], ${values[at]}, is not exact in f32: pass { dtype: 'f32' } to round it`;
  throw new WgopsError('INVALID_DTYPE', operator, detail);
}
