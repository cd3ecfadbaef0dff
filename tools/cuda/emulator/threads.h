// Runs a grid of CUDA threads on one thread of the host: block after block, with a fiber for each thread.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

using u32 = unsigned;
using u64 = unsigned long long;

#define INLINE inline
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)

constexpr u32 MOST_THREADS = 384, STACK_BYTES = 128 * 1024;

static struct { u32 x; } threadIdx, blockIdx, gridDim, blockDim;
alignas(1024) static unsigned char sharedMemory[SHARED_BYTES + 1];

static jmp_buf scheduler, fibers[MOST_THREADS];
static bool isFinished[MOST_THREADS], hasProgressed;
static void (*threadBody)();

static void yield() {
  if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

template <class Condition> void waitUntil(Condition isMet) {
  hasProgressed = true;
  while (!isMet()) yield();
  hasProgressed = true;
}

static struct { u32 arrivals, phase; } namedBarriers[16];

static void arriveNamed(u32 id, u32 threads) {
  if (++namedBarriers[id].arrivals == threads) namedBarriers[id] = {0, namedBarriers[id].phase + 1};
}

static void syncNamed(u32 id, u32 threads) {
  const u32 phase = namedBarriers[id].phase;
  arriveNamed(id, threads);
  waitUntil([&] { return namedBarriers[id].phase != phase; });
}

static void __syncthreads() { syncNamed(0, blockDim.x); }

// What each lane of a warp brings to a collective instruction.
struct Lane { u32 words[6]; };
static struct { u32 arrivals; Lane lanes[2][32]; } warps[MOST_THREADS / 32];

static const Lane *exchange(Lane own) {
  auto &warp = warps[threadIdx.x / 32];
  const u32 round = warp.arrivals++ / 32;
  warp.lanes[round % 2][threadIdx.x % 32] = own;
  waitUntil([&] { return warp.arrivals / 32 > round; });
  return warp.lanes[round % 2];
}

static void runFiber() {
  for (;;) {
    yield();
    threadBody();
    isFinished[threadIdx.x] = hasProgressed = true;
  }
}

// swapcontext makes a system call, so it only starts a fiber. After that they switch by _longjmp.
static void startFiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {malloc(STACK_BYTES), 0, STACK_BYTES};
  makecontext(&context, runFiber, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

// Runs one warp for as long as it can, so that warps get as far ahead of each other as their barriers let them.
static bool runWarp(u32 warp) {
  bool hasRun = false;
  do {
    hasProgressed = false;
    for (threadIdx.x = 32 * warp; threadIdx.x < 32 * (warp + 1); threadIdx.x++) {
      if (!isFinished[threadIdx.x] && !_setjmp(scheduler)) _longjmp(fibers[threadIdx.x], 1);
    }
    hasRun |= hasProgressed;
  } while (hasProgressed);
  return hasRun;
}

// False at a deadlock. Every other block runs its warps in reverse order.
static bool runGrid(u32 blocks, u32 threads, void (*body)()) {
  if (!threadBody) for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) startFiber();
  threadBody = body, gridDim.x = blocks, blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
    memset(sharedMemory, 0xff, sizeof sharedMemory);
    memset(namedBarriers, 0, sizeof namedBarriers);
    memset(isFinished, 0, sizeof isFinished);
    for (bool isRunning = true; isRunning;) {
      isRunning = false;
      for (u32 warp = 0; warp < threads / 32; warp++) isRunning |= runWarp(blockIdx.x % 2 ? threads / 32 - 1 - warp : warp);
    }
    if (memchr(isFinished, false, threads)) return threadBody = nullptr, false;
  }
  return true;
}
