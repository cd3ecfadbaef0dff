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
import { IS_MARKED, REDO_BITS } from '../redo.js';
import { cursorDeclarations } from './cursor.js';
import { noteDeclarations } from './notes.js';
import { type Result, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from './roles.js';
import { PIECE_TYPES, type PieceQuads, storeDeclarations } from './store.js';
import { SWEEP_UNIFORMS, type SweepUniform, taskDeclarations } from './task.js';
import { unitDeclarations } from './units.js';
import { rowState, WEIGH_DECLARATIONS } from './weigh.js';

/** A variant's part of a sweep. */
export interface SweepParts {
  readonly tile: Tile;
  readonly usesMatrices: boolean;
  /** Whether it computes only the rows that are marked in `redo`. */
  readonly isRedo?: boolean;
  /** The element type that operands are bound with. */
  readonly operandType: string;
  /** Quads that a thread stores at a time; 1 by default. */
  readonly pieceQuads?: PieceQuads;
  readonly bindings?: Readonly<Record<string, Binding | false>>;
  /** These include `WEIGHT_BIAS`, `RESCALE_SLACK`, `LOWEST`, `LEAST_UNIT`, `rangesOf`, and for halves `packResult`. */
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

function bindingsOf(config: SweepConfig, parts: SweepParts): Record<string, Binding | false> {
  const { operandType, pieceQuads = 1, isRedo = false } = parts;
  const roles = ROLES[config.pass];
  const isForward = config.pass === 'forward';
  return Object.fromEntries([
    ...roles.products.map(({ owned }) => [owned, reads(operandType)]),
    ...streamedOf(roles).map((streamed) => [streamed, reads(operandType)]),
    ...roles.sums.map(({ result }) => [result, writes(PIECE_TYPES[pieceQuads].element)]),
    ['outLow', config.results.outLow !== undefined && writes(PIECE_TYPES[pieceQuads].element)],
    ['plan', reads('vec4u')],
    ['stats', !isForward && (config.pass === 'stats' ? writes('f32') : reads('vec4u'))],
    ['redo', isRedo && reads('u32')],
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
        ${result === 'out' && `_ = finish_out(task, row, Units(), 0.0, 0.0, item % ${pieces}u == 0u);`}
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

/** A few workgroups go through all the tasks, so that a launch with nothing to redo is soon over. */
function redoMarked({ pass }: SweepConfig, { rows }: Tile): string {
  const results = pass === 'stats' ? [pass] : ROLES[pass].sums.map(({ result }) => result);
  const bits = results.reduce((all, result) => all | REDO_BITS[result], 0);
  return wgsl`
    if (!isAnyMarked(${bits}u)) { return; }
    for (var index = group; index < params.tasks; index += params.groups) {
      let task = taskOf(index);
      var isWanted = false;
      for (var row = 0u; row < ${rows}u; row++) { isWanted |= isMarked(rowOf(task, row).index, ${bits}u); }
      if (isWanted) { sweep(task, thread); }
      workgroupBarrier();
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
  const body = wgsl`
    if (!rowOf(task, 0u).exists) { return; }
    ${startOrFinish(config, parts)}
    ${parts.prelude}
    let weighedRow = rowOf(task, ${parts.threadRow});
    var owner = ownerOf(line, weighedRow);
    let units = unitsOf(task, owner);
    ${[rowState(config), parts.begin]}
    ${side === 'query' || parts.walksOn ? parts.walk : walkEveryLine}
    ${parts.end}`;
  const { isRedo = false } = parts;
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
      storeDeclarations(config, parts.pieceQuads ?? 1, isRedo),
      parts.declarations,
      isRedo && [IS_MARKED, 'fn sweep(task: Task, thread: u32) {', body, '}'],
    ],
    main: isRedo ? redoMarked(config, parts.tile) : ['let task = taskOf(group);', body],
  };
}
