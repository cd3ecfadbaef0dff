import type { Context } from '../../../context.js';
import { scratch } from '../../../operator.js';
import type { Tensor } from '../../../tensor.js';
import { dispatch } from '../../dispatch.js';
import { defineShader, type Shader } from '../../shader.js';
import { segmentOffsets } from './offsets.js';
import { type Mapping, planSegments, type SegmentPlan } from './plan.js';
import {
  arithmeticOf,
  FILLS_PER_THREAD,
  fillStage,
  levelStage,
  piecesStage,
  segmentsStage,
  takesPairs,
} from './stages.js';
import type { SegmentArguments, SegmentLayout, SegmentSource } from './types.js';
import type { Arithmetic } from './values.js';

const levelShader = /* @__PURE__ */ defineShader('combinePieces', (config: [Arithmetic, Mapping]) =>
  levelStage(...config),
);

/**
 * Like `defineMap`, for shaders that combine a run of terms into each output element. Gives the function that launches
 * one. Long runs are cut into fixed pieces, so the order of a sum is fixed and no thread walks a long run alone.
 */
export function defineSegmentedReduce<Config>(
  name: string,
  declare: (config: Config) => SegmentSource,
): (context: Context, config: Config, args: SegmentArguments) => void {
  const shadersFor = (stage: typeof segmentsStage, label: string): ((config: [Config, Mapping]) => Shader) =>
    defineShader(label, ([config, mapping]: [Config, Mapping]) => stage(declare(config), mapping));
  const piecesShader = shadersFor(piecesStage, `${name} pieces`);
  const fillShader = shadersFor(fillStage, `${name} fill`);
  const segmentsShader = shadersFor(segmentsStage, name);
  const arithmetics = new Map<Shader, Arithmetic>();

  return (context, config, args) => {
    const { inputs, output, width } = args;
    if (output.size === 0) return;
    const plan = planSegments(args);
    const { mapping, levels } = plan;
    const { positions, segments, outerValues } = plan.uniforms;
    const last = segmentsShader([config, mapping]);
    const arithmetic = arithmetics.get(last) ?? arithmeticOf(declare(config));
    arithmetics.set(last, arithmetic);

    const segmentTable = tableOf(context, args, mapping);
    const pieces = levels.reduce((sum, count) => sum + count, 0);
    // Without pieces their binding is never read, and any tensor will do.
    const pieceTotals = pieces > 0 ? scratch(context, [pieces, outerValues, width], arithmetic.type) : segmentTable;
    const bindings = { ...inputs, segmentTable, pieceTotals, segmentResults: output };
    const uniforms = { ...args.uniforms, ...plan.uniforms };
    if (pieces > 0) {
      dispatch(context, piecesShader([config, mapping]), { bindings, uniforms, groups: groupsFor(plan, levels[0]) });
      buildLevels(context, plan, arithmetic, pieceTotals);
    }
    const perStore = takesPairs(output.dtype, mapping) ? 2 : 1;
    if (mapping.sparse) {
      const values = output.size / mapping.vector;
      const stores = Math.ceil(values / perStore);
      dispatch(context, fillShader([config, mapping]), {
        bindings,
        uniforms: { ...uniforms, lastValue: values - 1, stores },
        groups: Math.ceil(stores / (FILLS_PER_THREAD * mapping.threads)),
      });
    }
    const groups = groupsFor(plan, mapping.sparse ? positions : segments / perStore);
    dispatch(context, last, { bindings, uniforms, groups });
  };
}

/** What the shaders find segments by: the keys for a sparse mapping, and otherwise offsets. */
function tableOf(context: Context, layout: SegmentLayout, { sparse }: Mapping): Tensor {
  if (!('keys' in layout)) return layout.offsets;
  if (sparse) return layout.keys;
  const offsets = scratch(context, [layout.segments + 1], 'u32');
  segmentOffsets(context, layout.keys, offsets);
  return offsets;
}

function groupsFor({ mapping, uniforms }: SegmentPlan, items: number): number {
  return Math.ceil((items * uniforms.outerTeams * uniforms.rowTeams) / (mapping.threads >> uniforms.laneShift));
}

function buildLevels(context: Context, plan: SegmentPlan, arithmetic: Arithmetic, pieceTotals: Tensor): void {
  const { mapping, levels } = plan;
  for (let level = 1, startBelow = 0; level < levels.length; level++) {
    const start = startBelow + levels[level - 1];
    dispatch(context, levelShader([arithmetic, { ...mapping, sparse: false }]), {
      bindings: { pieceTotals },
      uniforms: { ...plan.uniforms, startBelow, start, pieces: levels[level] },
      groups: groupsFor(plan, levels[level]),
    });
    startBelow = start;
  }
}
