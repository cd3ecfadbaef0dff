import type { Context } from '../../../context.js';
import { scratch } from '../../../operator.js';
import { dispatch } from '../../dispatch.js';
import { defineShader } from '../../shader.js';
import { type Mapping, planSegments } from './plan.js';
import { arithmeticOf, levelStage, piecesStage, segmentsStage, takesPairs } from './stages.js';
import type { SegmentArguments, SegmentSource } from './types.js';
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
  const piecesShader = defineShader(`${name} pieces`, ([config, mapping]: [Config, Mapping]) =>
    piecesStage(declare(config), mapping),
  );
  const segmentsShader = defineShader(name, ([config, mapping]: [Config, Mapping]) => {
    const source = declare(config);
    return { ...segmentsStage(source, mapping), arithmetic: arithmeticOf(source) };
  });
  return (context, config, args) => {
    const { offsets, inputs, output, width } = args;
    if (output.size === 0) return;
    const { mapping, levels, uniforms: plan } = planSegments(args);
    const last = segmentsShader([config, mapping]);
    const { arithmetic } = last.source as typeof last.source & { arithmetic: Arithmetic };
    const groupsFor = (items: number): number =>
      Math.ceil((items * plan.outerTeams * plan.rowTeams) / (mapping.threads >> plan.laneShift));
    const pieces = levels.reduce((sum, count) => sum + count, 0);
    // Without pieces their binding is never read, and any tensor will do.
    const pieceTotals = pieces > 0 ? scratch(context, [pieces, plan.outerValues, width], arithmetic.type) : offsets;
    const bindings = { ...inputs, segmentStarts: offsets, pieceTotals, segmentResults: output };
    const uniforms = { ...args.uniforms, ...plan };

    if (pieces > 0) {
      dispatch(context, piecesShader([config, mapping]), { bindings, uniforms, groups: groupsFor(levels[0]) });
    }
    for (let level = 1, startBelow = 0; level < levels.length; level++) {
      const start = startBelow + levels[level - 1];
      dispatch(context, levelShader([arithmetic, mapping]), {
        bindings,
        uniforms: { ...plan, startBelow, start, pieces: levels[level] },
        groups: groupsFor(levels[level]),
      });
      startBelow = start;
    }
    const groups = groupsFor(plan.segments / (takesPairs(output.dtype, mapping) ? 2 : 1));
    dispatch(context, last, { bindings, uniforms, groups });
  };
}
