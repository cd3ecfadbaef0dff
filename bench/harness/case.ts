// What a section of the benchmark is made of.
import type { BackendName } from './backends.js';
import type { Facts, Figures } from './results.js';
import type { Rig } from './rig.js';
import type { Pacer } from './timing.js';

/** The relative error of a result, and the most that is allowed. */
export interface Accuracy {
  readonly error: number;
  readonly tolerance: number;
}

/** One library's part in a case. */
export interface Side {
  /** If it is ours, and runs only when this back end is asked for. */
  readonly backend?: BackendName;
  /** Compiles, runs and checks. All sides start this at once, and queue for what they share. */
  check?(rig: Rig): Promise<Accuracy>;
  /** Measures, with the GPU to itself. */
  time(rig: Rig): Promise<Figures>;
}

/** Our side, where it uses `onDevice`. Its functions are called in another process, which finds it by the case's name. */
export interface DeviceSide {
  readonly isOnDevice: true;
  /** The one back end that it runs on. By default it runs on each that is asked for, as that one's side. */
  readonly backend?: BackendName;
  check?(): Promise<Accuracy>;
  time(pacer: Pacer): Promise<Figures>;
}

/** One row of the results. */
export interface Case {
  /** A path that starts with the section, such as `attention/8K/d128/causal`. A smoke test has the same names. */
  readonly name: string;
  /** The sizes, and whatever else is known without a timing. */
  facts(): Facts;
  /** Ours is `wgops`. On CUDA its results are recorded as `cuda`. */
  readonly sides: Readonly<Record<string, Side | DeviceSide>>;
  /** It needs no GPU and counts CPU time in another process, so the next cases need not wait for it. */
  readonly isOnHost?: boolean;
}

/** A side cannot run here, as PyTorch cannot where it is not installed. That is no failure. */
export class Absent extends Error {}
