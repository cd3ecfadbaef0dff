import {
  type Binding,
  type Code,
  FLOAT_FUNCTIONS,
  quadFunctions,
  reads,
  type ShaderSource,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { cursorDeclarations } from './cursor.js';
import { noteDeclarations } from './notes.js';
import { type Result, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from './roles.js';
import { PIECE_TYPES, type PieceQuads, storeDeclarations } from './store.js';
import { SWEEP_UNIFORMS, type SweepUniform, taskDeclarations } from './task.js';
import { unitDeclarations } from './units.js';
import { WEIGH_DECLARATIONS } from './weigh.js';

/** A variant's part of a sweep. */
export interface SweepParts {
  readonly tile: Tile;
  readonly usesMatrices: boolean;
  /** The element type that operands are bound with. */
  readonly operandType: string;
  /** Quads that a thread stores at a time; 1 by default. */
  readonly pieceQuads?: PieceQuads;
  readonly bindings?: Readonly<Record<string, Binding | false>>;
  /** These include `WEIGHT_BIAS`, `RESCALE_SLACK`, `rangesOf`, and for halves `packResult`. */
  readonly declarations: Code;
  /** The index, within the workgroup's rows, of the row that this thread weighs. */
  readonly threadRow: string;
  /** Names that `threadRow` and all the rest use. */
  readonly prelude: Code;
  /** Loads the owned rows and clears their sums. */
  readonly begin: Code;
  /** Walks `line`, from `start`. */
  readonly walk: Code;
  /** Whether `walk` goes on through the later lines of keys by itself. */
  readonly walksOn?: boolean;
  /** Stores the results. */
  readonly end: Code;
}

export type SweepSource = ShaderSource<string, SweepUniform>;

function bindingsOf(config: SweepConfig, { operandType, pieceQuads = 1 }: SweepParts): Record<string, Binding | false> {
  const roles = ROLES[config.pass];
  const isForward = config.pass === 'forward';
  return Object.fromEntries([
    ...roles.products.map(({ owned }) => [owned, reads(operandType)]),
    ...streamedOf(roles).map((streamed) => [streamed, reads(operandType)]),
    ...roles.sums.map(({ result }) => [result, writes(PIECE_TYPES[pieceQuads].element)]),
    ['plan', reads('vec4u')],
    ['stats', !isForward && reads('vec4u')],
    ['lse', isForward && writes('u32')],
    ['sink', config.hasSink && reads('f32')],
  ]);
}

/** Finds the first step, or ends a workgroup that has nothing to visit without reading any operand. */
function startOrFinish(config: SweepConfig, { tile: { rows, threads }, pieceQuads = 1 }: SweepParts): string {
  const { side, sums } = ROLES[config.pass];
  const clear = (result: Result): string => {
    const pieces = widthOf(config, result) / 4 / pieceQuads;
    return wgsl`
      for (var item = thread; item < ${rows * pieces}u; item += ${threads}u) {
        let row = rowOf(task, item / ${pieces}u);
        store_${result}(task, row, item % ${pieces}u, ${PIECE_TYPES[pieceQuads].values}());
        ${result === 'out' && `_ = finish_out(task, row, units, 0.0, 0.0, item % ${pieces}u == 0u);`}
      }`;
  };
  return wgsl`
    var line = lineOf(task, task.head);
    var start = firstStep(line);
    ${side === 'key' && 'findWork(&line, &start);'}
    if (!exists(start)) {
      ${sums.map(({ result }) => clear(result))}
      return;
    }`;
}

/** Puts a variant's parts into the frame that all sweeps share. */
export function sweepSource(config: SweepConfig, parts: SweepParts): SweepSource {
  const { side } = ROLES[config.pass];
  const walkEveryLine = wgsl`
    loop {
      ${parts.walk}
      start.token = params.queryLength;
      findWork(&line, &start);
      if (!exists(start)) { break; }
      owner = ownerOf(line, weighedRow);
    }`;
  return {
    bindings: { ...bindingsOf(config, parts), ...parts.bindings },
    uniforms: SWEEP_UNIFORMS,
    threads: parts.tile.threads,
    usesMatrices: parts.usesMatrices,
    declarations: [
      FLOAT_FUNCTIONS,
      quadFunctions(config.dtype),
      taskDeclarations(config, parts.tile),
      cursorDeclarations(side, parts.tile),
      noteDeclarations(config),
      unitDeclarations(config),
      WEIGH_DECLARATIONS,
      storeDeclarations(config, parts.pieceQuads ?? 1),
      parts.declarations,
    ],
    main: wgsl`
      let task = taskOf(group);
      if (!rowOf(task, 0u).exists) { return; }
      let units = unitsOf(task);
      ${startOrFinish(config, parts)}
      ${parts.prelude}
      let weighedRow = rowOf(task, ${parts.threadRow});
      ${config.pass === 'forward' && ['var reference = LOWEST;', 'var total = 0.0;']}
      var owner = ownerOf(line, weighedRow);
      ${parts.begin}
      ${side === 'query' || parts.walksOn ? parts.walk : walkEveryLine}
      ${parts.end}`,
  };
}
