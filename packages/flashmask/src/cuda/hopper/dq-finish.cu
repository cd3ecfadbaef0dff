// Turns the fused backward's sum into dQ. A block of four warps has 64 rows, as the warpgroup that computed them had.
#include "common/gradients.cuh"
#include "hopper/dq-sum.cuh"

extern "C" __global__ void __launch_bounds__(128, 4) attention(const __grid_constant__ Params params) {
  // The last rows first, since those are still in L2.
  const u32 row = 64 * (gridDim.x - 1 - blockIdx.x), planeRows = tilesIn(params.queryLength) * TILE;
  const u32 head = row / planeRows % params.queryHeads, keyHead = head / (params.queryHeads / params.keyHeads);
  const WorkTile work{row / planeRows / params.queryHeads, head, head + 1, keyHead, row % planeRows / TILE, row % TILE, 0};
  const u32 firstRow = threadIdx.x / 32 * 16;
  QueryRows rows(params, work, firstRow);
  Accumulators<HEAD_SIZE> dq = {};

  // Rows that no work tile visited have no sum.
  if (params.turns[row / 64 * PIECES_PER_ROW] != 0) {
    const DqPiece *pieces = static_cast<const DqPiece *>(params.dqSum) + row / 64 * PIECES_PER_ROW;
#pragma unroll
    for (int i = 0; i < HEAD_SIZE / 2; i += 4) {
      const float4 four = __ldcs(&pieces[i / 32].values[i % 32 / 4][threadIdx.x]);
      dq[i] = four.x, dq[i + 1] = four.y, dq[i + 2] = four.z, dq[i + 3] = four.w;
    }
#if IS_BF16
#pragma unroll
    for (int r = 0; r < 2; r++) {
      rows.correction.largest[r] = largestAt(params, row)[128 * r];
      if (quadLane() >= PIECES_PER_ROW) continue;
      const float2 moments = pieces[quadLane()].moments[firstRow + laneId() / 4 + 8 * r];
      rows.correction.sums[r] = moments.x, rows.correction.squares[r] = moments.y;
    }
#endif
  }
  rows.finish(params, work, firstRow, dq);
}
