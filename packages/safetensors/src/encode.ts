import { type DType, WgopsError } from '@wgops/core';
import type { Contents, SavedTensor } from './contents.js';
import { LENGTH_BYTES, MAX_HEADER_BYTES, METADATA_KEY } from './header.js';

/** The reference library's order. The widest come first, so that every tensor is aligned to its element. */
const DTYPE_ORDER: readonly DType[] = ['f32', 'u32', 'i32', 'bf16', 'f16', 'bool'];

/** A file's bytes: its header, and then a tensor at a time, each read from its device when it is asked for. */
export async function* encodeFile(operator: string, contents: Contents): AsyncGenerator<Uint8Array, void> {
  const place = ({ tensor }: SavedTensor): number => DTYPE_ORDER.indexOf(tensor.dtype);
  const tensors = contents.tensors.toSorted((a, b) => place(a) - place(b) || (a.name < b.name ? -1 : 1));
  yield encodeHeader(operator, { ...contents, tensors });
  for (const { tensor, byteLength, checkUnchanged } of tensors) {
    checkUnchanged();
    if (byteLength === 0) continue;
    const { buffer, byteOffset } = await (tensor.dtype === 'bool' ? tensor.read() : tensor.readBits());
    yield new Uint8Array(buffer, byteOffset, byteLength);
  }
}

/** Throws if a tensor changed after it was read. The file would be sound, but only by the luck of timing. */
export function checkUnchanged({ tensors }: Contents): void {
  for (const tensor of tensors) tensor.checkUnchanged();
}

function encodeHeader(operator: string, { tensors, metadata }: Contents): Uint8Array {
  const fields: [string, object][] = Object.keys(metadata).length > 0 ? [[METADATA_KEY, metadata]] : [];
  let offset = 0;
  for (const { name, tensor, byteLength } of tensors) {
    const { dtype, shape } = tensor;
    fields.push([name, { dtype: dtype.toUpperCase(), shape, data_offsets: [offset, offset + byteLength] }]);
    offset += byteLength;
  }
  const json = new TextEncoder().encode(JSON.stringify(Object.fromEntries(fields)));
  // Spaces pad it, so that the data starts at a multiple of 8.
  const length = 8 * Math.ceil(json.length / 8);
  if (length > MAX_HEADER_BYTES) {
    const detail = `the names and metadata take ${length} bytes, and the format's limit is ${MAX_HEADER_BYTES}`;
    throw new WgopsError('TOO_LARGE', operator, detail);
  }
  const header = new Uint8Array(LENGTH_BYTES + length).fill(0x20);
  new DataView(header.buffer).setBigUint64(0, BigInt(length), true);
  header.set(json, LENGTH_BYTES);
  return header;
}
