// Matrix products by cuBLASLt.
import type { FloatDType } from '@wgops/core';
import { elementBytes } from '@wgops/core/internal';
import { findLibrary, type Search } from './libraries.js';
import { bind, checked, type Functions, loadShared, outInt, outLong } from './native.js';
import type { Block, Pool } from './pool.js';
import type { Stream } from './stream.js';

export const CUBLAS_SYMBOLS = {
  cublasLtCreate: 'void*',
  cublasLtDestroy: 'void*',
  cublasLtMatmulDescCreate: 'void*, int, int',
  cublasLtMatmulDescSetAttribute: 'void*, int, void*, size_t',
  cublasLtMatmulDescDestroy: 'void*',
  cublasLtMatrixLayoutCreate: 'void*, int, uint64, uint64, int64',
  cublasLtMatrixLayoutSetAttribute: 'void*, int, void*, size_t',
  cublasLtMatrixLayoutDestroy: 'void*',
  cublasLtMatmulPreferenceCreate: 'void*',
  cublasLtMatmulPreferenceSetAttribute: 'void*, int, void*, size_t',
  cublasLtMatmulPreferenceDestroy: 'void*',
  cublasLtMatmulAlgoGetHeuristic: 'void*, void*, void*, void*, void*, void*, void*, int, void*, void*',
  cublasLtMatmul: `${'void*, '.repeat(14)}size_t, void*`,
};

export type CublasLibrary = Functions<typeof CUBLAS_SYMBOLS>;

const CUDA_DATA_TYPES = { f32: 0, f16: 2, bf16: 14 };
/** f32 sums, and f32 operands as they are. TF32 has a type of its own. */
const CUBLAS_COMPUTE_32F = 68;
const CUBLAS_STATUS_ALLOC_FAILED = 3;
const CUBLASLT_MATMUL_DESC_TRANSA = 3;
const CUBLASLT_MATMUL_DESC_TRANSB = 4;
const CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT = 5;
const CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET = 6;
const CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1;
const CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3;
/** Those of B, C and D follow. */
const CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES = 5;
/** Split-K keeps its partial sums in f32, and adds them in a second pass. The other schemes round each to the result's dtype. */
const CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2;
/** Of a `cublasLtMatmulHeuristicResult_t`, which starts with the algorithm. */
const HEURISTIC_BYTES = 96;

/** What NVIDIA recommends for Hopper. */
const WORKSPACE_BYTES = 32 * 2 ** 20;
/** A kernel may have its batch along a grid's z. A multiple of 8, so that every part is aligned as the first is. */
const MAX_BATCH = 65_528;
const MAX_PLANS = 1024;

/** How one operand of a product is stored. */
export interface GemmOperand {
  /** Whether memory holds the transpose of the matrix that is multiplied. */
  readonly transposed: boolean;
  /** Whether one matrix serves the whole batch. */
  readonly shared: boolean;
}

/** `count` products of `rows × inner` by `inner × columns`, of contiguous row-major matrices. */
export interface GemmShape {
  /** The number of products. */
  readonly count: number;
  /** Of each result. */
  readonly rows: number;
  /** Of each result. */
  readonly columns: number;
  /** The length of each sum. */
  readonly inner: number;
  /** The left operand. */
  readonly a: GemmOperand;
  /** The right operand. */
  readonly b: GemmOperand;
  /** Adds the products to what the result holds, which must then be f32. */
  readonly accumulates?: boolean;
}

/** The descriptors of one shape, and the algorithm for it. */
interface Plan {
  readonly operation: bigint;
  /** Of cuBLASLt's A and B, and of its C and D. */
  readonly layouts: readonly bigint[];
  readonly algorithm: Uint8Array;
}

/** Finds and loads cuBLASLt. Throws `BACKEND_UNAVAILABLE`, with what was searched. */
export function loadCublas(search: Search): CublasLibrary {
  return findLibrary('cuBLASLt', search, (path) => bind(loadShared(path), CUBLAS_SYMBOLS));
}

/**
 * The algorithm is the heuristic's first choice, and is never picked by timing or by an operand's address. So a shape
 * gets the same one, and gives the same bits, on every run.
 */
export class Cublas {
  private readonly lt: Record<keyof CublasLibrary, (...args: unknown[]) => void>;
  private readonly handle: bigint;
  private readonly workspace: Block;
  private readonly plans = new Map<string, Plan>();
  private readonly one = Float32Array.of(1);
  private readonly zero = Float32Array.of(0);

  constructor(
    private readonly stream: Stream,
    pool: Pool,
    private readonly library: CublasLibrary,
  ) {
    this.lt = checked(library, (status, name) =>
      stream.error(
        status === CUBLAS_STATUS_ALLOC_FAILED ? 'OUT_OF_MEMORY' : 'DEVICE_ERROR',
        `${name} gave error ${status}`,
      ),
    );
    this.workspace = pool.take(WORKSPACE_BYTES);
    try {
      this.handle = outLong(this.lt.cublasLtCreate);
    } catch (error) {
      pool.give(this.workspace);
      throw error;
    }
    stream.onDispose(() => {
      this.dropPlans();
      library.cublasLtDestroy(this.handle);
    });
  }

  /** No length may be 0. Without `pointers` it only chooses the algorithm. */
  multiply(shape: GemmShape, dtype: FloatDType, outDType: FloatDType, pointers?: readonly bigint[]): void {
    const { count, rows, columns, inner, a, b } = shape;
    for (let first = 0; first < count; first += MAX_BATCH) {
      const plan = this.planOf(shape, Math.min(count - first, MAX_BATCH), dtype, outDType);
      if (!pointers) continue;
      const [left, right, out] =
        first === 0
          ? pointers
          : [
              pointers[0] + BigInt(a.shared ? 0 : first * rows * inner * elementBytes(dtype)),
              pointers[1] + BigInt(b.shared ? 0 : first * inner * columns * elementBytes(dtype)),
              pointers[2] + BigInt(first * rows * columns * elementBytes(outDType)),
            ];
      const [ofRight, ofLeft, ofOut] = plan.layouts;
      // biome-ignore format: D = alpha A B + beta C
      this.lt.cublasLtMatmul(
        this.handle, plan.operation,
        this.one, right, ofRight, left, ofLeft,
        shape.accumulates ? this.one : this.zero, out, ofOut, out, ofOut,
        plan.algorithm, this.workspace.pointer, WORKSPACE_BYTES, this.stream.handle,
      );
    }
  }

  private planOf(shape: GemmShape, count: number, dtype: FloatDType, outDType: FloatDType): Plan {
    const { rows, columns, inner, a, b } = shape;
    const flags = +a.transposed + 2 * +a.shared + 4 * +b.transposed + 8 * +b.shared;
    const key = `${count} ${rows} ${columns} ${inner} ${flags} ${dtype} ${outDType}`;
    let plan = this.plans.get(key);
    if (plan) return plan;
    if (this.plans.size === MAX_PLANS) this.dropPlans();
    plan = this.createPlan({ ...shape, count }, dtype, outDType);
    this.plans.set(key, plan);
    return plan;
  }

  /** cuBLASLt is column-major, and so sees each matrix transposed. It is asked for Outᵀ = Bᵀ Aᵀ: its A is our `b`. */
  private createPlan({ count, rows, columns, inner, a, b }: GemmShape, dtype: FloatDType, outDType: FloatDType): Plan {
    const { lt } = this;
    const set = (setter: typeof lt.cublasLtMatmul, target: bigint, attribute: number, value: ArrayBufferView): void =>
      setter(target, attribute, value, value.byteLength);

    const operation = outLong((out) => lt.cublasLtMatmulDescCreate(out, CUBLAS_COMPUTE_32F, CUDA_DATA_TYPES.f32));
    set(lt.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA, Int32Array.of(+b.transposed));
    set(lt.cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSB, Int32Array.of(+a.transposed));

    // `run` is the length of a matrix's contiguous axis.
    const matrices = [
      { type: dtype, size: inner * columns, run: b.transposed ? inner : columns, shared: b.shared },
      { type: dtype, size: rows * inner, run: a.transposed ? rows : inner, shared: a.shared },
      { type: outDType, size: rows * columns, run: columns, shared: false },
    ];
    const layouts = matrices.map(({ type, size, run, shared }) => {
      const layout = outLong((out) => lt.cublasLtMatrixLayoutCreate(out, CUDA_DATA_TYPES[type], run, size / run, run));
      if (count === 1) return layout;
      const stride = BigInt64Array.of(BigInt(shared ? 0 : size));
      set(lt.cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, Int32Array.of(count));
      set(lt.cublasLtMatrixLayoutSetAttribute, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, stride);
      return layout;
    });

    const plan = { operation, layouts, algorithm: new Uint8Array(HEURISTIC_BYTES) };
    const preference = outLong(lt.cublasLtMatmulPreferenceCreate);
    const prefer = (attribute: number, value: ArrayBufferView): void =>
      set(lt.cublasLtMatmulPreferenceSetAttribute, preference, attribute, value);
    try {
      prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, BigUint64Array.of(BigInt(WORKSPACE_BYTES)));
      prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, Uint32Array.of(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
      // Every tensor starts on 16 bytes, and its rows on whatever power of two divides their length.
      for (const [at, { type, run }] of [...matrices, matrices[2]].entries()) {
        const alignment = Math.min((run & -run) * elementBytes(type), 16);
        prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + at, Uint32Array.of(alignment));
      }
      const found = outInt((out) =>
        lt.cublasLtMatmulAlgoGetHeuristic(
          this.handle,
          operation,
          ...layouts,
          layouts[2],
          preference,
          1,
          plan.algorithm,
          out,
        ),
      );
      if (found > 0) return plan;
      const product = `${count} products of ${rows} × ${inner} by ${inner} × ${columns} in ${dtype}`;
      throw this.stream.error(
        'NO_KERNEL',
        `cuBLASLt has no algorithm for ${product}; the variant "portable" takes any`,
      );
    } catch (error) {
      this.destroy(plan);
      throw error;
    } finally {
      this.library.cublasLtMatmulPreferenceDestroy(preference);
    }
  }

  private destroy({ operation, layouts }: Plan): void {
    this.library.cublasLtMatmulDescDestroy(operation);
    for (const layout of layouts) this.library.cublasLtMatrixLayoutDestroy(layout);
  }

  private dropPlans(): void {
    for (const plan of this.plans.values()) this.destroy(plan);
    this.plans.clear();
  }
}
