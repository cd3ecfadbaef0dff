// The reduction across a row's threads, in shared memory. `threadsPerRow` is a uniform, and need not be a power of two.
import { type Code, wgsl } from '@wgops/core/kernel';
import type { Reduction } from './program.js';
import { merged } from './reductions.js';
import type { Access } from './view.js';

/** The summaries that a thread merges between two barriers. More would save barriers, but measured slower. */
const RADIX = 4;

/**
 * Declares `ThreadId`, `threadIdOf(thread)` and `reduceRow(id, summary)`. Every thread must call the last, after which
 * `rowTotal(localRow)` is that row's summary.
 *
 * For loads to coalesce, adjacent threads share a row, unless rows are strided: then they take adjacent rows.
 */
export function rowReduceFunctions({ empty }: Reduction, access: Access, threads: number): Code {
  const isInterleaved = access === 'strided';
  const peers = Array.from({ length: RADIX }, (_, at) => `peer(id.localRow, id.lane + ${at}u * next, live)`);
  return wgsl`
    struct ThreadId {
      localRow: u32,
      lane: u32,
      // False for the threads that are left over after the workgroup's last row.
      isActive: bool,
    }
    fn threadIdOf(thread: u32) -> ThreadId {
      let localRow = thread ${isInterleaved ? '% params.rowsPerGroup' : '/ params.threadsPerRow'};
      let lane = thread ${isInterleaved ? '/ params.rowsPerGroup' : '% params.threadsPerRow'};
      return ThreadId(localRow, lane, localRow < params.rowsPerGroup && lane < params.threadsPerRow);
    }
    var<workgroup> summaries: array<Summary, ${threads}>;
    fn slotOf(localRow: u32, lane: u32) -> u32 {
      return ${isInterleaved ? 'lane * params.rowsPerGroup + localRow' : 'localRow * params.threadsPerRow + lane'};
    }
    fn peer(localRow: u32, lane: u32, live: u32) -> Summary {
      if (lane >= live) { return ${empty}; }
      return summaries[slotOf(localRow, lane)];
    }
    fn reduceRow(id: ThreadId, summary: Summary) {
      if (id.isActive) { summaries[slotOf(id.localRow, id.lane)] = summary; }
      for (var live = params.threadsPerRow; live > 1u;) {
        let next = (live + ${RADIX - 1}u) / ${RADIX}u;
        workgroupBarrier();
        if (id.isActive && id.lane < next) {
          ${peers.map((peer, at) => `let peer${at} = ${peer};`)}
          summaries[slotOf(id.localRow, id.lane)] = ${merged(peers.map((_, at) => `peer${at}`))};
        }
        live = next;
      }
      workgroupBarrier();
    }
    fn rowTotal(localRow: u32) -> Summary {
      return summaries[slotOf(localRow, 0u)];
    }`;
}
