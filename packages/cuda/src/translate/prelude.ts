// The C++ that does not depend on a shader's types. All but `PRELUDE` is written only for a shader that needs it.

/** Scalars, arrays and storage bindings. Every index is clamped, and a negative one counts as large. */
export const PRELUDE = `\
using f32 = float;
using i32 = int;
using u32 = unsigned;

__forceinline__ u32 wgsl_bounded(u32 index, u32 last) { return index < last ? index : last; }

// An element of an array. That of a vec3 is larger than the vec3.
template <class T> constexpr int wgsl_alignment = alignof(T);
template <class T> struct alignas(wgsl_alignment<T>) wgsl_Slot { T value; };

template <class T, u32 N> struct array {
  wgsl_Slot<T> slots[N];
  __forceinline__ T& operator[](u32 index) { return slots[wgsl_bounded(index, N - 1)].value; }
  __forceinline__ const T& operator[](u32 index) const { return slots[wgsl_bounded(index, N - 1)].value; }
};

struct wgsl_Binding { void* data; unsigned long long bytes; };

template <class T, u32 Stride> struct Storage {
  T* data;
  u32 length, last;
  __forceinline__ Storage(T* data, unsigned long long bytes)
      : data(data), length(u32(bytes / Stride)), last((length > 1u ? length : 1u) - 1u) {}
  __forceinline__ T& operator[](u32 index) const {
    return *(T*)((char*)data + (unsigned long long)wgsl_bounded(index, last) * Stride);
  }
};`;

/** Sets a workgroup variable to zero, in the widest stores that fill it. */
export const ZERO = `\
template <u32 Bytes> struct alignas(Bytes) wgsl_Chunk { u32 words[Bytes / 4]; };
template <> struct wgsl_Chunk<1> { char byte; };
template <u32 Threads, class T> __forceinline__ void wgsl_zero(T& variable, u32 thread) {
  using Chunk = wgsl_Chunk<sizeof(T) % 16 == 0 ? 16 : sizeof(T) % 4 == 0 ? 4 : 1>;
  constexpr u32 count = sizeof(T) / sizeof(Chunk);
  #pragma unroll
  for (u32 start = 0; start < count; start += Threads) {
    if (start + thread < count) ((Chunk*)&variable)[start + thread] = Chunk{};
  }
}`;

/** The second barrier keeps a later write from reaching a thread that has yet to read. */
export const UNIFORM_LOAD = `\
template <class T> __forceinline__ T wgsl_workgroupUniformLoad(T* pointer) {
  __syncthreads();
  const T value = *pointer;
  __syncthreads();
  return value;
}`;

/** Instructions that NVRTC reaches only through PTX. Another compiler must be given functions of these names. */
export const PTX = {
  exp2: `\
#ifdef __CUDACC__
__forceinline__ f32 ptx_exp2(f32 x) { f32 y; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x)); return y; }
#endif`,
  packHalves: `\
#ifdef __CUDACC__
__forceinline__ u32 ptx_packHalves(f32 low, f32 high) {
  u32 word;
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
#else
  asm("{ .reg .f16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }" : "=r"(word) : "f"(low), "f"(high));
#endif
  return word;
}
#endif`,
  packBfloats: `\
#ifdef __CUDACC__
__forceinline__ u32 ptx_packBfloats(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
  u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(word) : "f"(low), "f"(high));
  return word;
#else
  const auto rounded = [](f32 x) {
    const u32 bits = __float_as_uint(x);
    return x != x ? 0x7fffu : (bits + 0x7fffu + (bits >> 16 & 1u)) >> 16;
  };
  return rounded(low) | rounded(high) << 16;
#endif
}
#endif`,
  unpackHalves: `\
#ifdef __CUDACC__
__forceinline__ void ptx_unpackHalves(u32 word, f32& low, f32& high) {
  asm("{ .reg .f16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }" : "=f"(low), "=f"(high) : "r"(word));
}
#endif`,
} as const;
