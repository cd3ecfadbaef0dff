// A team is the threads of one workgroup that share a row. Its size is a uniform, and need not be a power of two.
import { type Code, wgsl } from '@wgops/core/kernel';
import type { Reduction } from './program.js';
import { merged } from './reductions.js';
import type { Access } from './view.js';

/** The summaries that a thread merges between two barriers. More would save barriers, but measured slower. */
const RADIX = 4;

/**
 * Declares `Seat`, `seatOf(thread)` and `reduceTeam(seat, summary)`. Every thread must call the last, after which
 * `teamTotal(team)` is the merge of a team's summaries.
 *
 * Neighbouring threads must read neighbouring memory. So a team's threads are side by side, except that strided rows
 * put the teams side by side.
 */
export function teamFunctions({ empty }: Reduction, access: Access, threads: number): Code {
  const isInterleaved = access === 'strided';
  const peers = Array.from({ length: RADIX }, (_, at) => `peer(seat.team, seat.lane + ${at}u * next, live)`);
  return wgsl`
    struct Seat {
      team: u32,
      lane: u32,
      // False for the threads that are left over after the last team.
      isTaken: bool,
    }
    fn seatOf(thread: u32) -> Seat {
      let team = thread ${isInterleaved ? '% params.teams' : '/ params.lanes'};
      let lane = thread ${isInterleaved ? '/ params.teams' : '% params.lanes'};
      return Seat(team, lane, team < params.teams && lane < params.lanes);
    }
    var<workgroup> summaries: array<Summary, ${threads}>;
    fn slotOf(team: u32, lane: u32) -> u32 {
      return ${isInterleaved ? 'lane * params.teams + team' : 'team * params.lanes + lane'};
    }
    fn peer(team: u32, lane: u32, live: u32) -> Summary {
      if (lane >= live) { return ${empty}; }
      return summaries[slotOf(team, lane)];
    }
    fn reduceTeam(seat: Seat, summary: Summary) {
      if (seat.isTaken) { summaries[slotOf(seat.team, seat.lane)] = summary; }
      for (var live = params.lanes; live > 1u;) {
        let next = (live + ${RADIX - 1}u) / ${RADIX}u;
        workgroupBarrier();
        if (seat.isTaken && seat.lane < next) {
          ${peers.map((peer, at) => `let peer${at} = ${peer};`)}
          summaries[slotOf(seat.team, seat.lane)] = ${merged(peers.map((_, at) => `peer${at}`))};
        }
        live = next;
      }
      workgroupBarrier();
    }
    fn teamTotal(team: u32) -> Summary {
      return summaries[slotOf(team, 0u)];
    }`;
}
