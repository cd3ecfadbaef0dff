// Descriptors for the tensor memory accelerator (TMA) of Hopper and later.
import type { Tensor } from '@wgops/core';
import { argumentError, elementBytes } from '@wgops/core/internal';
import { memoryOf } from '@wgops/core/kernel';
import { alignedBlock } from './native.js';
import type { Block } from './pool.js';
import type { Stream } from './stream.js';

/** How TMA sees a tensor. As in CUDA, the contiguous axis comes first. All is counted in elements. */
export interface TensorMapLayout {
  /** The length of each of one to five axes. What a box holds beyond them is loaded as zeros, and is not stored. */
  readonly lengths: readonly number[];
  /** The stride of each axis after the first. Each must come to a multiple of 16 bytes. */
  readonly strides: readonly number[];
  /** The lengths of the box that one copy moves, each at most 256. */
  readonly box: readonly number[];
  /** The bytes over which shared memory is swizzled, which a row of the box must fit in. None by default. */
  readonly swizzle?: 0 | 32 | 64 | 128;
}

export const TENSOR_MAP_BYTES = 128;

/** The values of `CUtensorMapDataType`. */
const DATA_TYPES = { bool: 2, u32: 2, i32: 3, f16: 6, f32: 7, bf16: 9 };
/** In the order of `CUtensorMapSwizzle`. */
const SWIZZLES = [0, 32, 64, 128];
const CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2;
/** Neither interleaving nor filling with NaN. */
const NONE = 0;

let encoded: ReturnType<typeof alignedBlock> | undefined;

export function encodeTensorMap(stream: Stream, tensor: Tensor, layout: TensorMapLayout): Uint8Array {
  const { lengths, strides, box, swizzle = 0 } = layout;
  const refuse = (argument: string, expected: string, actual: unknown): Error =>
    argumentError('INVALID_ARGUMENT', 'tensorMap', argument, expected, actual);
  const rank = lengths.length;
  if (strides.length !== rank - 1) throw refuse('strides', 'one shorter than lengths', strides);
  if (box.length !== rank) throw refuse('box', 'as long as lengths', box);
  if (!SWIZZLES.includes(swizzle)) throw refuse('swizzle', `one of ${SWIZZLES.join(', ')}`, swizzle);
  const reach = strides.reduce((sum, stride, at) => sum + stride * (lengths[at + 1] - 1), lengths[0]);
  if (!(reach <= tensor.size)) throw refuse('the elements that the layout spans', `at most ${tensor.size}`, reach);

  encoded ??= alignedBlock(TENSOR_MAP_BYTES, TENSOR_MAP_BYTES);
  stream.cu.cuTensorMapEncodeTiled(
    encoded.address,
    DATA_TYPES[tensor.dtype],
    rank,
    memoryOf<Block>(tensor).pointer,
    BigUint64Array.from(lengths, BigInt),
    // An entry to spare, since an empty array would be a null pointer.
    BigUint64Array.from([...strides, 0], (stride) => BigInt(stride * elementBytes(tensor.dtype))),
    Uint32Array.from(box),
    new Uint32Array(rank).fill(1),
    NONE,
    SWIZZLES.indexOf(swizzle),
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    NONE,
  );
  return encoded.bytes.slice();
}
