// Blocks on device memory that a caller owns.
import { WgopsError } from '@wgops/core';
import { argumentError } from '@wgops/core/internal';
import type { BorrowedMemory } from '@wgops/core/kernel';
import { outLong } from './native.js';
import type { Block, Pool } from './pool.js';
import type { Stream } from './stream.js';

const CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9;
const CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11;
const CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12;

const OPERATOR = 'wrapPointer';

/** One address has one block, by which core knows that two tensors share memory. */
export class Borrowings {
  private readonly blocks = new Map<bigint, Block>();

  constructor(
    private readonly stream: Stream,
    private readonly pool: Pool,
    private readonly device: number,
  ) {}

  /** Checks all that the driver can tell, since one bad address would cost the whole context. */
  begin(pointer: bigint, bytes: number): BorrowedMemory<Block> {
    if (typeof pointer !== 'bigint' || BigInt.asUintN(64, pointer) !== pointer || pointer % 16n !== 0n) {
      throw argumentError('INVALID_ARGUMENT', OPERATOR, 'pointer', 'a bigint that is a multiple of 16', pointer);
    }
    this.stream.enter(OPERATOR);
    if (bytes === 0) return { memory: { pointer, size: 0 }, isAllocated: false };
    const own = this.pool.blockAt(pointer);
    const room = own?.size ?? this.roomAt(pointer);
    if (room < bytes) throw argumentError('INVALID_SHAPE', OPERATOR, 'the bytes at pointer', `at least ${bytes}`, room);
    if (own) return { memory: own, isAllocated: true };
    const memory = this.blocks.get(pointer) ?? { pointer, size: 0 };
    this.blocks.set(pointer, memory);
    return { memory, isAllocated: false };
  }

  end({ pointer }: Block): void {
    this.blocks.delete(pointer);
  }

  /** From `pointer` to the end of the allocation that holds it. */
  private roomAt(pointer: bigint): number {
    const { driver, cu } = this.stream;
    const owner = new Int32Array(1);
    const where = `0x${pointer.toString(16)}`;
    if (driver.cuPointerGetAttribute(owner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer) !== 0) {
      throw this.stream.error('INVALID_ARGUMENT', `pointer must be to memory that CUDA allocated, got ${where}`);
    }
    if (owner[0] !== this.device) {
      const detail = `pointer must be to the memory of GPU ${this.device}, got ${where} on GPU ${owner[0]}`;
      throw new WgopsError('CONTEXT_MISMATCH', OPERATOR, detail);
    }
    const [start, size] = [CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE].map((attribute) =>
      outLong((out) => cu.cuPointerGetAttribute(out, attribute, pointer)),
    );
    return Number(start + size - pointer);
  }
}
