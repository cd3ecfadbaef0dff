import { defineShader, type Shader } from '../../shader.js';
import { levelsShader, VALUES_PER_GROUP } from './levels.js';
import { planOffsets } from './offsets.js';
import { BATCH, FAN_SHIFT, type Geometry, type Mapping, planSegments, type SegmentPlan, THREADS } from './plan.js';
import { arithmeticOf, FILLS_PER_THREAD, fillStage, piecesStage, segmentsStage } from './stages.js';
import type { SegmentSource } from './types.js';

/** A dispatch but for its tensors. */
export interface Launch {
  readonly shader: Shader;
  readonly uniforms: Record<string, number>;
  readonly groups: number;
}

/** The dispatches of one reduction, and the scratch memory that they pass results in. */
export interface Launches {
  readonly launches: readonly Launch[];
  /** The words of the pieces' totals, or 0. */
  readonly pieceWords: number;
  /** What turns keys into offsets: nothing, a dispatch of its own beforehand, or spare workgroups of the first. */
  readonly offsets: 'unneeded' | 'beforehand' | 'alongside';
}

function groupsFor({ uniforms }: SegmentPlan, items: number): number {
  return Math.ceil((items * uniforms.outerWarps * uniforms.rowWarps) / (THREADS >> uniforms.laneShift));
}

function levelLaunches({ mapping, uniforms, levels }: SegmentPlan, source: SegmentSource): Launch[] {
  const launches: Launch[] = [];
  const values = uniforms.outerValues * uniforms.rowValues;
  for (let below = 0, start = 0; below + 1 < levels.length; below += 2) {
    launches.push({
      shader: levelsShader({ ...arithmeticOf(source), vector: mapping.vector }),
      uniforms: { pieceValues: values, levelStart: start, levelPieces: levels[below] },
      groups: Math.ceil((Math.ceil(levels[below + 1] / 2 ** FAN_SHIFT) * values) / VALUES_PER_GROUP),
    });
    start += levels[below] + levels[below + 1];
  }
  return launches;
}

/** Gives the function that lists the dispatches of a reduction. */
export function defineLaunches<Config>(
  name: string,
  declare: (config: Config) => SegmentSource,
): (config: Config, geometry: Geometry) => Launches {
  type Key = readonly [config: Config, mapping: Mapping, makesOffsets?: boolean];
  const piecesShader = defineShader(`${name} pieces`, ([config, mapping, makesOffsets = false]: Key) =>
    piecesStage(declare(config), mapping, makesOffsets),
  );
  const fillShader = defineShader(`${name} fill`, ([config, mapping]: Key) => fillStage(declare(config), mapping));
  const segmentsShader = defineShader(name, ([config, mapping]: Key) => segmentsStage(declare(config), mapping));

  return (config, geometry) => {
    const { outer, segments, width, positions } = geometry;
    const plan = planSegments(geometry);
    const { mapping, uniforms, levels } = plan;
    const needsOffsets = geometry.byKeys && !mapping.sparse;
    const perStore = mapping.pairs ? 2 : 1;
    const launches: Launch[] = [];
    if (levels.length > 0) {
      const { offsetsPerGroup, groups } = planOffsets(segments + 1);
      const offsetGroups = needsOffsets ? groups : 0;
      launches.push({
        // A piece always fills a batch.
        shader: piecesShader([config, { ...mapping, batch: BATCH }, needsOffsets]),
        uniforms: { ...uniforms, offsetsPerGroup, offsetGroups },
        groups: offsetGroups + groupsFor(plan, levels[0]),
      });
      launches.push(...levelLaunches(plan, declare(config)));
    }
    if (mapping.sparse) {
      const values = outer * segments * uniforms.rowValues;
      const stores = Math.ceil(values / perStore);
      launches.push({
        shader: fillShader([config, mapping]),
        uniforms: { ...uniforms, lastValue: values - 1, fillStores: stores },
        groups: Math.ceil(stores / (FILLS_PER_THREAD * THREADS)),
      });
    }
    const groups = groupsFor(plan, mapping.sparse ? positions : segments / perStore);
    launches.push({ shader: segmentsShader([config, mapping]), uniforms: { ...uniforms }, groups });
    return {
      launches,
      pieceWords: levels.reduce((sum, pieces) => sum + pieces, 0) * outer * width,
      offsets: !needsOffsets ? 'unneeded' : levels.length > 0 ? 'alongside' : 'beforehand',
    };
  };
}
