// What NVRTC declares by itself, for the host's compiler. It includes nothing, so that a kernel builds quickly.
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

struct Index { unsigned x, y, z; };
extern Index threadIdx, blockIdx, gridDim;
void __syncthreads();

float ptx_exp2(float x);
unsigned ptx_packHalves(float low, float high);
unsigned ptx_packBfloats(float low, float high);
void ptx_unpackHalves(unsigned word, float& low, float& high);

#ifndef WITH_MATH_HEADER
extern "C" {
float acosf(float), acoshf(float), asinf(float), asinhf(float), atanf(float), atanhf(float), atan2f(float, float);
float cosf(float), coshf(float), sinf(float), sinhf(float), tanf(float), tanhf(float), powf(float, float);
float ceilf(float), floorf(float), truncf(float), rintf(float), fabsf(float), sqrtf(float), fmodf(float, float);
float fmaf(float, float, float), frexpf(float, int*), ldexpf(float, int), modff(float, float*);
}

// A GPU drops a signalling NaN too, and orders the zeros.
inline float fminf(float a, float b) { return b != b || a < b || (a == b && __builtin_signbit(a)) ? a : b; }
inline float fmaxf(float a, float b) { return b != b || a > b || (a == b && !__builtin_signbit(a)) ? a : b; }
inline float rsqrtf(float x) { return 1.0f / sqrtf(x); }
inline float __logf(float x) { return __builtin_logf(x); }
inline float __log2f(float x) { return __builtin_log2f(x); }
inline float __fdiv_rn(float a, float b) { return a / b; }
#endif

inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline int __float2int_rz(float x) { return x != x ? 0 : x >= 0x1p31f ? 2147483647 : x < -0x1p31f ? -2147483647 - 1 : int(x); }
inline unsigned __float2uint_rz(float x) { return x >= 0x1p32f ? ~0u : x > 0 ? unsigned(x) : 0u; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline unsigned __brev(unsigned x) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed |= (x >> bit & 1) << (31 - bit);
  return reversed;
}

// As templates, these refuse operands of two types, where CUDA would pick an overload in silence.
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a > b ? a : b; }

// One thread runs at a time, and yields only at a barrier.
template <class T> T atomicExch(T* at, T value) { const T old = *at; *at = value; return old; }
template <class T> T atomicAdd(T* at, T value) { return atomicExch(at, T(unsigned(*at) + unsigned(value))); }
template <class T> T atomicSub(T* at, T value) { return atomicExch(at, T(unsigned(*at) - unsigned(value))); }
template <class T> T atomicMin(T* at, T value) { return atomicExch(at, min(*at, value)); }
template <class T> T atomicMax(T* at, T value) { return atomicExch(at, max(*at, value)); }
template <class T> T atomicAnd(T* at, T value) { return atomicExch(at, *at & value); }
template <class T> T atomicOr(T* at, T value) { return atomicExch(at, *at | value); }
template <class T> T atomicXor(T* at, T value) { return atomicExch(at, *at ^ value); }
template <class T> T atomicCAS(T* at, T expected, T value) { return atomicExch(at, *at == expected ? value : *at); }

// Calls a kernel as the driver does: with a pointer to each of its arguments.
template <class... Parameters> void callKernel(void (*kernel)(Parameters...), void** arguments) {
  struct InOrder {
    InOrder(void (*kernel)(Parameters...), Parameters... values) { kernel(values...); }
  };
  InOrder{kernel, *(Parameters*)*arguments++...};
}
