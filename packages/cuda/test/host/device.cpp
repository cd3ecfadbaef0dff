// Runs a grid on one thread of the host: block after block, with a fiber for each thread and a switch at each barrier.
#define _XOPEN_SOURCE 600
#undef _FORTIFY_SOURCE  // Its longjmp refuses to change stacks.
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <ucontext.h>

#define WITH_MATH_HEADER
#include "device.h"

Index threadIdx, blockIdx, gridDim;

namespace {

constexpr unsigned MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 256 * 1024;

// swapcontext makes a system call, so it only starts a fiber. After that they switch by _longjmp.
jmp_buf scheduler, fibers[MOST_THREADS];
unsigned started = 0, finished = 0;
void (*kernel)(void**);
void** arguments;

void runFiber() {
  for (;;) {
    __syncthreads();
    kernel(arguments);
    finished++;
  }
}

void startFiber() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = malloc(STACK_BYTES);
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, runFiber, 0);
  threadIdx.x = started++;
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(unsigned thread) {
  threadIdx.x = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread], 1);
}

// False if only some of the threads reach a barrier. Every other block runs backwards, to bring out a missing one.
bool runBlock(unsigned threads) {
  for (finished = 0; finished == 0;) {
    for (unsigned at = 0; at < threads; at++) resume(blockIdx.x % 2 ? threads - 1 - at : at);
  }
  return finished == threads;
}

unsigned toHalf(float x) {
  if (isnan(x)) return 0x7fff;
  const unsigned sign = signbit(x) ? 0x8000 : 0;
  if (fabsf(x) >= 65520) return sign | 0x7c00;
  const int exponent = fabsf(x) < 0x1p-14f ? -14 : ilogbf(x);
  return sign | (((exponent + 14) << 10) + unsigned(rintf(ldexpf(fabsf(x), 10 - exponent))));
}

unsigned toBfloat(float x) {
  const unsigned bits = __builtin_bit_cast(unsigned, x);
  return isnan(x) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

float fromHalf(unsigned bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float finite = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
  return copysignf(exponent < 31 ? finite : fraction ? NAN : INFINITY, bits & 0x8000 ? -1 : 1);
}

}  // namespace

void __syncthreads() {
  if (!_setjmp(fibers[threadIdx.x])) _longjmp(scheduler, 1);
}

float ptx_exp2(float x) { return x < -126 ? 0 : exp2f(x); }
unsigned ptx_packHalves(float low, float high) { return toHalf(low) | toHalf(high) << 16; }
unsigned ptx_packBfloats(float low, float high) { return toBfloat(low) | toBfloat(high) << 16; }
void ptx_unpackHalves(unsigned word, float& low, float& high) { low = fromHalf(word & 0xffff), high = fromHalf(word >> 16); }

extern "C" bool runGrid(void (*entry)(void**), void** values, unsigned columns, unsigned rows, unsigned threads) {
  while (started < threads) startFiber();
  kernel = entry, arguments = values, gridDim = {columns, rows, 1};
  for (blockIdx.y = 0; blockIdx.y < rows; blockIdx.y++) {
    for (blockIdx.x = 0; blockIdx.x < columns; blockIdx.x++) {
      if (runBlock(threads)) continue;
      started = 0;  // Some fibers are in the middle of a kernel.
      return false;
    }
  }
  return true;
}
