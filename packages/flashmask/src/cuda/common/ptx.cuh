// The instructions that both variants use.
using u32 = unsigned;
using u64 = unsigned long long;

#define INLINE __device__ __forceinline__
#define MINUS_INFINITY __uint_as_float(0xff800000u)

constexpr u32 WHOLE_WARP = 0xffffffffu;

extern __shared__ __align__(1024) unsigned char sharedMemory[];

INLINE u32 sharedAddress(const void *pointer) { return (u32)__cvta_generic_to_shared(pointer); }

INLINE float fastExp2(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
  return power;
}

// Rounds two values to the operands' type, into one register.
INLINE u32 packHalves(float low, float high) {
  u32 packed;
  asm("cvt.rn." HALF_TYPE "x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
}

// The inverse, for one value.
INLINE float widen(unsigned short half) {
  if (IS_BF16) return __uint_as_float((u32)half << 16);
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
}

// Each takes two of the operands' type in a register.
INLINE u32 multiplyAddHalves(u32 a, u32 b, u32 c) {
  asm("fma.rn." HALF_TYPE "x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

INLINE u32 maxOfHalves(u32 a, u32 b) {
  asm("max." HALF_TYPE "x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

// Loads four 8 x 8 matrices. Each eight lanes give the addresses of one's rows.
INLINE void loadMatrices(u32 (&to)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(row) : "memory");
}

INLINE void loadMatricesTransposed(u32 (&to)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(row) : "memory");
}
