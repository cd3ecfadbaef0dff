// A ring of stages between the warps that fill them and those that use them. A `full` mbarrier passes a stage on, and an
// `empty` one passes it back. Uses are counted from 0 over all work tiles, and use `n` has stage `n % SIZE`.
#include "common/fragment.cuh"
#include "hopper/ptx.cuh"

template <int SIZE> struct Pipeline {
  Barrier full[SIZE], empty[SIZE];

  INLINE void init(u32 arrivals, u32 releases) {
#pragma unroll
    for (int stage = 0; stage < SIZE; stage++) {
      full[stage].init(arrivals);
      empty[stage].init(releases);
    }
  }

  // For the warps that fill.
  INLINE Barrier &acquire(u32 n) {
    empty[n % SIZE].wait(n / SIZE - 1);
    return full[n % SIZE];
  }

  INLINE void commit(u32 n) { arriveAsWarp(full[n % SIZE]); }

  // For the warps that use.
  INLINE void wait(u32 n) { full[n % SIZE].wait(n / SIZE); }
  INLINE void release(u32 n) { arriveAsWarp(empty[n % SIZE]); }

private:
  static INLINE void arriveAsWarp(Barrier &barrier) {
    __syncwarp();
    if (laneId() == 0) barrier.arrive();
  }
};
