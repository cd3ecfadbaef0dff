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
