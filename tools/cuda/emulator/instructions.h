// Stands in for the three `ptx.cuh` files and for CUDA's intrinsics, as the PTX manual describes them. Asynchronous work
// reads shared memory as late, and writes it as early or as late, as best brings out a missing wait.
#include "threads.h"

#define MINUS_INFINITY (-INFINITY)
constexpr u32 WHOLE_WARP = 0xffffffffu;

struct alignas(16) uint4 { u32 x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) uint2 { u32 x, y; };
inline uint2 make_uint2(u32 x, u32 y) { return {x, y}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline uint4 make_uint4(u32 x, u32 y, u32 z, u32 w) { return {x, y, z, w}; }
inline float2 make_float2(float x, float y) { return {x, y}; }

template <class T, class U> T min(T a, U b) { return a < T(b) ? a : b; }
template <class T, class U> T max(T a, U b) { return a > T(b) ? a : b; }
template <class T> T __ldg(const T *at) { return *at; }
#define __ldcs __ldg
inline u32 __float_as_uint(float x) { return __builtin_bit_cast(u32, x); }
inline float __uint_as_float(u32 x) { return __builtin_bit_cast(float, x); }
inline u32 __funnelshift_lc(u32 low, u32 high, u32 shift) { return ((u64)high << 32 | low) << min(shift, 32) >> 32; }
inline float __fmul_rn(volatile float a, float b) { return a *= b; }
#define __fdividef(a, b) ((a) / (b))
#define __log2f log2f
inline u32 atomicAdd(u32 *at, u32 value) { return (*at += value) - value; }
inline void atomicMax(u32 *at, u32 value) { *at = max(*at, value); }
inline void atomicOr(u32 *at, u32 value) { *at |= value; }

inline void __syncwarp() { exchange({}); }
template <class T> T __shfl_sync(u32, T own, u32 lane, u32 width = 32) {
  return __builtin_bit_cast(T, exchange({__builtin_bit_cast(u32, own)})[threadIdx.x % 32 / width * width + lane].words[0]);
}
template <class T> T __shfl_xor_sync(u32 mask, T own, u32 bits) { return __shfl_sync(mask, own, threadIdx.x % 32 ^ bits); }
inline u32 __reduce_max_sync(u32, u32 own) {
  const Lane *lanes = exchange({own});
  for (int lane = 0; lane < 32; lane++) own = max(own, lanes[lane].words[0]);
  return own;
}
inline u32 __reduce_min_sync(u32 mask, u32 own) { return ~__reduce_max_sync(mask, ~own); }
inline bool __any_sync(u32 mask, bool own) { return __reduce_max_sync(mask, own); }

inline u32 sharedAddress(const void *pointer) { return (const unsigned char *)pointer - sharedMemory; }
inline float fastExp2(float x) { return x < -126 ? 0 : exp2f(x); }

inline u32 toHalf(float x) {
  if (x != x) return 0x7fff;
  const u32 bits = __float_as_uint(x);
  return IS_BF16 ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : __builtin_bit_cast(unsigned short, (_Float16)x);
}
inline float fromHalf(unsigned short bits) { return IS_BF16 ? __uint_as_float(bits << 16) : (float)__builtin_bit_cast(_Float16, bits); }
inline u32 packHalves(float low, float high) { return toHalf(low) | toHalf(high) << 16; }
inline float widen(unsigned short half) { return fromHalf(half); }

inline u32 multiplyAddHalves(u32 a, u32 b, u32 c) {
  const auto at = [&](int shift) { return fmaf(fromHalf(a >> shift), fromHalf(b >> shift), fromHalf(c >> shift)); };
  return packHalves(at(0), at(16));
}
inline u32 maxOfHalves(u32 a, u32 b) { return packHalves(fmaxf(fromHalf(a), fromHalf(b)), fmaxf(fromHalf(a >> 16), fromHalf(b >> 16))); }

inline unsigned short &halfAt(u32 address) { return *(unsigned short *)(sharedMemory + address); }

// Element (row, k) of an A operand of 16 x 16, from its lanes' first four words.
inline float operandAt(const Lane *lanes, int row, int k) {
  return fromHalf(lanes[row % 8 * 4 + k % 8 / 2].words[k / 8 * 2 + row / 8] >> k % 2 * 16);
}

// Ampere

static struct { u32 count; struct { u32 to; const void *from; } list[256]; } copies[MOST_THREADS];

inline void copyAsync(u32 to, const void *from, bool exists) {
  auto &own = copies[threadIdx.x];
  own.list[own.count++] = {to, exists ? from : nullptr};
  memset(sharedMemory + to, 0xff, 16);
}

inline void waitForCopies() {
  for (auto &own = copies[threadIdx.x]; own.count > 0;) {
    const auto [to, from] = own.list[--own.count];
    *(uint4 *)(sharedMemory + to) = from ? *(const uint4 *)from : uint4{};
  }
}

static void loadMatrices(u32 (&to)[4], u32 row, bool transposes = false) {
  const Lane *lanes = exchange({row});
  const u32 down = threadIdx.x % 32 / 4, across = threadIdx.x % 4 * 2;
  for (int matrix = 0; matrix < 4; matrix++) {
    const auto at = [&](u32 r, u32 c) -> u32 { return halfAt(lanes[8 * matrix + r].words[0] + 2 * c); };
    to[matrix] = transposes ? at(across, down) | at(across + 1, down) << 16 : at(down, across) | at(down, across + 1) << 16;
  }
}

inline void loadMatricesTransposed(u32 (&to)[4], u32 row) { loadMatrices(to, row, true); }

static void mma(float *d, const u32 *a, const u32 *b) {
  const Lane *lanes = exchange({a[0], a[1], a[2], a[3], b[0], b[1]});
  for (int i = 0; i < 4; i++) {
    const int row = threadIdx.x % 32 / 4 + i / 2 * 8, column = threadIdx.x % 4 * 2 + i % 2;
    for (int k = 0; k < 16; k++) d[i] += operandAt(lanes, row, k) * fromHalf(lanes[column * 4 + k % 8 / 2].words[4 + k / 8] >> k % 2 * 16);
  }
}

// Hopper

struct Barrier {
  unsigned char arrivals, pending, phase;
  int bytes;

  void init(u32 count) { arrivals = pending = count, phase = bytes = 0; }
  void arrive() { pending--, settle(); }
  void arriveExpecting(u32 count) { bytes += count, arrive(); }
  void wait(u32 ended) { waitUntil([&] { return (phase ^ ended) & 1; }); }

  void settle() {
    if (pending == 0 && bytes == 0) pending = arrivals, phase++;
  }
};

inline void fenceAsyncProxy() {}
inline void wgmmaFence() {}
template <class T> void fenceRegister(T &) {}
template <int> void giveUpRegisters() {}
template <int> void takeRegisters() {}

inline u32 swizzled(u32 address) { return address ^ (address >> 7 & 7) << 4; }

// As `backend.ts` writes it.
struct alignas(64) TensorMap { u64 address, lengths[4], strides[3], rows, unused[7]; };

struct Place { u32 token, head, batch; };

static void tmaLoad(void *to, const TensorMap &map, Barrier &full, u32 column, const Place &place) {
  const auto [token, head, batch] = place;
  for (u32 at = 0; at < 64 * map.rows; at++) {
    const u64 x = column + at % 64, y = token + at / 64;
    const bool exists = x < map.lengths[0] && y < map.lengths[1] && head < map.lengths[2] && batch < map.lengths[3];
    const auto *from = (const unsigned short *)map.address + x + y * map.strides[0] + head * map.strides[1] + batch * map.strides[2];
    halfAt(swizzled(sharedAddress(to) + 2 * at)) = exists ? *from : 0;
  }
  full.bytes -= 128 * map.rows;
  full.settle();
}

inline void tmaPrefetch(const TensorMap &, u32, const Place &) {}

template <class Floats> void tmaStore(Floats &to, const Floats &from, bool adds) {
  for (u32 i = 0; i < sizeof to / 4; i++) ((float *)&to)[i] = ((const float *)&from)[i] + (adds ? ((float *)&to)[i] : -0.0f);
}

inline void publishAfterStores(u32 *word, u32 value) { *word = value; }
inline u32 peek(const u32 *word) { return *word; }
inline void waitForWord(const u32 *word, u32 value, u32 seen) { waitUntil([&] { return seen == value || *word == value; }); }

static void storeMatrices(u32 row, const u32 *from) {
  const Lane *lanes = exchange({row});
  for (int matrix = 0; matrix < 4; matrix++) {
    *(u32 *)&halfAt(lanes[8 * matrix + threadIdx.x % 32 / 4].words[0] + threadIdx.x % 4 * 4) = from[matrix];
  }
}

// A wgmma that has been issued. It runs when it is waited for.
struct Wgmma {
  float *d;
  int n;
  bool adds, isShared, isTransposed;
  u64 a, b;
  float left[2][16];
  u32 group;

  // Element (outer, inner) of a tile, whose inner axis is the contiguous one.
  static float at(u64 descriptor, int outer, int inner) {
    const auto field = [&](int shift) { return u32(descriptor >> shift & 0x3fff) * 16; };
    return fromHalf(halfAt(swizzled(field(0) + outer / 8 * field(32) + outer % 8 * 128 + inner / 64 * field(16) + inner % 64 * 2)));
  }

  void run() {
    const int row = threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4;
    for (int i = 0; i < 32 * isShared; i++) {
      left[i / 16][i % 16] = isTransposed ? at(a, i % 16, row + i / 16 * 8) : at(a, row + i / 16 * 8, i % 16);
    }
    for (int i = 0; i < n / 2; i++) {
      const int column = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
      if (!adds) d[i] = 0;
      for (int k = 0; k < 16; k++) d[i] += left[i / 2 % 2][k] * (isTransposed ? at(b, k, column) : at(b, column, k));
    }
  }
};

static struct { u32 issued, done, groups; Wgmma ring[64]; } wgmmas[MOST_THREADS];

inline Wgmma &issue(Wgmma wgmma) {
  auto &own = wgmmas[threadIdx.x];
  wgmma.group = own.groups;
  return own.ring[own.issued++ % 64] = wgmma;
}

template <int N, bool ADDS> void wgmmaShared(float *d, u64 a, u64 b) { issue({d, N, ADDS, true, false, a, b}); }
template <bool ADDS> void wgmmaTransposed(float *d, u64 a, u64 b) { issue({d, 64, ADDS, true, true, a, b}); }

template <int N> void wgmmaRegisters(float *d, const u32 *a, u64 b) {
  const Lane *lanes = exchange({a[0], a[1], a[2], a[3]});
  Wgmma &wgmma = issue({d, N, true, false, true, 0, b});
  for (int i = 0; i < 32; i++) wgmma.left[i / 16][i % 16] = operandAt(lanes, threadIdx.x % 32 / 4 + i / 16 * 8, i % 16);
}

inline void wgmmaCommit() { wgmmas[threadIdx.x].groups++; }

template <int PENDING> void wgmmaWait() {
  auto &own = wgmmas[threadIdx.x];
  while (own.done < own.issued && own.ring[own.done % 64].group + PENDING < own.groups) own.ring[own.done++ % 64].run();
}
