// Ampere's instructions: cp.async and mma.sync. Addresses in shared memory are those of `sharedAddress`.
#include "common/ptx.cuh"

// Starts a copy of 16 bytes, or of zeros if the source does not exist.
INLINE void copyAsync(u32 to, const void *from, bool exists) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}

INLINE void waitForCopies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// d += A B, where A is 16 x 16 and B is 16 x 8.
INLINE void mma(float *d, const u32 *a, const u32 *b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF_TYPE "." HALF_TYPE ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
