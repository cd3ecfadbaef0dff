import type { Tensor } from '@wgops/core';
import { kernelPair } from '@wgops/core/internal';
import { Operator } from '@wgops/core/kernel';
import { cpuPlan } from './cpu.js';
import type { PlanLayout } from './layout.js';
import { gpuPlan } from './webgpu.js';

/** The signature of `planOperator`. */
export type PlanSignature = {
  /** The results of `summarizeMask`, and the optional parts of a plan. */
  inputs: { canonical: Tensor; bounds: Tensor; blockMask?: Tensor; queryPositions?: Tensor; keyPositions?: Tensor };
  /** The plan. */
  outputs: { plan: Tensor };
  /** Its layout. */
  attributes: PlanLayout;
};

/** Packs a mask and its tile lists into the one tensor that the attention kernels read. */
export const planOperator: Operator<PlanSignature> = /* @__PURE__ */ new Operator({
  name: 'prepareMask',
  kernels: /* @__PURE__ */ kernelPair(['i32'], gpuPlan, cpuPlan),
});
