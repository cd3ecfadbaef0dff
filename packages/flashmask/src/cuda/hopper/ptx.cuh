// Hopper's instructions: mbarriers, TMA and wgmma.
#include "common/ptx.cuh"

// A wait that goes on for this many tries, which is many seconds, traps. So none can hang the GPU.
constexpr u32 MOST_TRIES = 1 << 30;

// An mbarrier. A phase ends when all its arrivals, and all the bytes that they announced, have come.
struct Barrier {
  u64 state;

  INLINE void init(u32 arrivals) { asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(sharedAddress(this)), "r"(arrivals)); }

  INLINE void arrive() { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(sharedAddress(this)) : "memory"); }

  INLINE void arriveExpecting(u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(this)), "r"(bytes) : "memory");
  }

  // Waits for the end of a phase, which is counted from 0. Phase -1 has ended.
  INLINE void wait(u32 phase) {
    asm volatile(
        "{\n"
        "  .reg .pred isDone;\n"
        "  .reg .u32 tries;\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 isDone, [%0], %1;\n"
        "  @isDone bra.uni done;\n"
        "  mov.u32 tries, 0;\n"
        "again:\n"
        "  mbarrier.try_wait.parity.shared::cta.b64 isDone, [%0], %1;\n"
        "  @isDone bra.uni done;\n"
        "  add.u32 tries, tries, 1;\n"
        "  setp.eq.u32 isDone, tries, %2;\n"
        "  @!isDone bra.uni again;\n"
        "  trap;\n"
        "done:\n"
        "}" ::"r"(sharedAddress(this)), "r"(phase & 1), "n"(MOST_TRIES) : "memory");
  }
};

// Makes what this thread has written to shared memory visible to TMA and wgmma.
INLINE void fenceAsyncProxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

INLINE void syncNamed(u32 id, u32 threads) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
INLINE void arriveNamed(u32 id, u32 threads) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory"); }

template <int REGISTERS> INLINE void giveUpRegisters() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(REGISTERS)); }
template <int REGISTERS> INLINE void takeRegisters() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(REGISTERS)); }

// Describes a tensor [batch, tokens, heads, width] to TMA.
struct alignas(64) TensorMap { u64 opaque[16]; };

// The first row of a box.
struct Place { u32 token, head, batch; };

// Copies a box of 64 columns. What lies outside the tensor comes as zeros.
INLINE void tmaLoad(void *to, const TensorMap &map, Barrier &full, u32 column, const Place &place) {
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5, %6}], [%2];"
               ::"r"(sharedAddress(to)), "l"(&map), "r"(sharedAddress(&full)), "r"(column), "r"(place.token), "r"(place.head), "r"(place.batch)
               : "memory");
}

// Brings such a box into L2.
INLINE void tmaPrefetch(const TensorMap &map, u32 column, const Place &place) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" ::"l"(&map), "r"(column), "r"(place.token), "r"(place.head), "r"(place.batch));
}

// Copies floats from shared to global memory, or adds them there. It returns when `from` has been read.
template <class Floats> INLINE void tmaStore(Floats &to, const Floats &from, bool adds) {
#define OPERANDS ::"l"(&to), "r"(sharedAddress(&from)), "n"((int)sizeof(Floats)) : "memory"
  if (adds) asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;" OPERANDS);
  else asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;" OPERANDS);
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// Sets a word in global memory once this thread's `tmaStore`s have landed.
INLINE void publishAfterStores(u32 *word, u32 value) {
  asm volatile("cp.async.bulk.wait_group 0; st.release.gpu.global.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

// Reads a word that another block publishes. It is not an acquire, which would empty L1 at every block: all that follows
// it is TMA's addition, and that happens in L2.
INLINE u32 peek(const u32 *word) {
  u32 seen;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(word) : "memory");
  return seen;
}

// Waits for `value`, unless that was `seen` already. This thread's next `tmaStore` then follows its publisher's.
INLINE void waitForWord(const u32 *word, u32 value, u32 seen) {
  for (u32 tries = 0; seen != value; seen = peek(word)) {
    if (++tries == MOST_TRIES) asm volatile("trap;");
  }
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

// The inverse of `loadMatrices`.
INLINE void storeMatrices(u32 row, const u32 *from) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               ::"r"(row), "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3]) : "memory");
}

INLINE void wgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmmaCommit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> INLINE void wgmmaWait() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory"); }

// wgmma uses its registers after it is issued, unknown to the compiler. This keeps other uses from moving past here.
INLINE void fenceRegister(float &value) { asm volatile("" : "+f"(value)::"memory"); }
INLINE void fenceRegister(u32 &value) { asm volatile("" : "+r"(value)::"memory"); }

#define ACC_8(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define ACC_16(d, i) ACC_8(d, i), ACC_8(d, i + 8)
#define ACC_32(d, i) ACC_16(d, i), ACC_16(d, i + 16)
#define ACC_64(d, i) ACC_32(d, i), ACC_32(d, i + 32)
#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_32 NAMES_16 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47" \
                          ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA(n) "wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." HALF_TYPE "." HALF_TYPE " "

// d = A B^T, or with ADDS d += A B^T. A is 64 x 16 and B is N x 16, both in shared memory.
template <int N, bool ADDS> INLINE void wgmmaShared(float *d, u64 a, u64 b) {
  static_assert(N == 32 || N == 64 || N == 128);
  if constexpr (N == 32) asm volatile(WGMMA(32) "{" NAMES_16 "}, %16, %17, %18, 1, 1, 0, 0;" : ACC_16(d, 0) : "l"(a), "l"(b), "n"((int)ADDS));
  if constexpr (N == 64) asm volatile(WGMMA(64) "{" NAMES_32 "}, %32, %33, %34, 1, 1, 0, 0;" : ACC_32(d, 0) : "l"(a), "l"(b), "n"((int)ADDS));
  if constexpr (N == 128) asm volatile(WGMMA(128) "{" NAMES_64 "}, %64, %65, %66, 1, 1, 0, 0;" : ACC_64(d, 0) : "l"(a), "l"(b), "n"((int)ADDS));
}

// d = A^T B, or with ADDS d += A^T B. Both are 16 x 64, in shared memory.
template <bool ADDS> INLINE void wgmmaTransposed(float *d, u64 a, u64 b) {
  asm volatile(WGMMA(64) "{" NAMES_32 "}, %32, %33, %34, 1, 1, 1, 1;" : ACC_32(d, 0) : "l"(a), "l"(b), "n"((int)ADDS));
}

// d += A B. A is 64 x 16, in registers, and B is 16 x N, in shared memory.
template <int N> INLINE void wgmmaRegisters(float *d, const u32 *a, u64 b) {
  static_assert(N == 64 || N == 128);
  if constexpr (N == 64) {
    asm volatile(WGMMA(64) "{" NAMES_32 "}, {%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                 : ACC_32(d, 0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
  } else {
    asm volatile(WGMMA(128) "{" NAMES_64 "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
                 : ACC_64(d, 0) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
  }
}
