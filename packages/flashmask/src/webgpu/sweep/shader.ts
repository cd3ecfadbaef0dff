import {
  type Binding,
  type Code,
  FLOAT_FUNCTIONS,
  quadFunctions,
  reads,
  type ShaderSource,
  unroll,
  wgsl,
  writes,
} from '@wgops/core/kernel';
import { cursorDeclarations } from './cursor.js';
import { noteDeclarations } from './notes.js';
import { type Result, ROLES, type SweepConfig, streamedOf, type Tile, widthOf } from './roles.js';
import { storeDeclarations } from './store.js';
import { SWEEP_UNIFORMS, type SweepUniform, taskDeclarations } from './task.js';
import { unitDeclarations } from './units.js';
import { WEIGH_DECLARATIONS } from './weigh.js';

/** A variant's part of a sweep. */
export interface SweepParts {
  readonly tile: Tile;
  readonly usesMatrices: boolean;
  /** The element type that operands are bound with. */
  readonly operandType: string;
  readonly bindings?: Readonly<Record<string, Binding | false>>;
  /** These include `WEIGHT_BIAS`, `RESCALE_SLACK`, `rangesOf`, and for halves `packResult`. */
  readonly declarations: Code;
  /** The index, within the workgroup's rows, of each row that this thread weighs. */
  readonly threadRows: readonly string[];
  /** Names that `threadRows` and all the rest use. */
  readonly prelude: Code;
  /** Loads the owned rows and clears their sums. */
  readonly begin: Code;
  /** Walks `line`. */
  readonly walk: Code;
  /** Stores the results. */
  readonly end: Code;
}

/** A sweep's shader, with the number of rows that a workgroup owns. */
export type SweepSource = ShaderSource<string, SweepUniform> & { readonly rows: number };

function bindingsOf(config: SweepConfig, operandType: string): Record<string, Binding | false> {
  const roles = ROLES[config.pass];
  const isForward = config.pass === 'forward';
  return Object.fromEntries([
    ...roles.products.map(({ owned }) => [owned, reads(operandType)]),
    ...streamedOf(roles).map((streamed) => [streamed, reads(operandType)]),
    ...roles.sums.map(({ result }) => [result, writes('vec2u')]),
    ['plan', reads('vec4u')],
    ['stats', !isForward && reads('vec4u')],
    ['lse', isForward && writes('u32')],
    ['sink', config.hasSink && reads('f32')],
  ]);
}

/** Ends a workgroup that has nothing to visit, without reading any operand. */
function finishIfEmpty(config: SweepConfig, { rows, threads }: Tile): string {
  const { side, sums } = ROLES[config.pass];
  const clear = (result: Result): string => {
    const quads = widthOf(config, result) / 4;
    return wgsl`
      for (var item = thread; item < ${rows * quads}u; item += ${threads}u) {
        let row = rowOf(task, item / ${quads}u);
        store_${result}(task, row, item % ${quads}u, vec4f());
        ${result === 'out' && `_ = finish_out(task, row, units, 0.0, 0.0, item % ${quads}u == 0u);`}
      }`;
  };
  return wgsl`
    var hasWork = exists(firstStep(openLine(task, task.head)));
    ${side === 'key' && 'for (var head = 1u; head < params.fold && !hasWork; head++) { hasWork = exists(firstStep(openLine(task, task.head + head))); }'}
    if (!hasWork) {
      ${sums.map(({ result }) => clear(result))}
      return;
    }`;
}

/** Puts a variant's parts into the frame that all sweeps share. */
export function sweepSource(config: SweepConfig, parts: SweepParts): SweepSource {
  const { side } = ROLES[config.pass];
  const rows = parts.threadRows.length;
  const walkLine = (head: string): string => wgsl`
    let line = lineOf(task, ${head});
    ${unroll(rows, (row) => `let owner${row} = ownerOf(line, row${row});`)}
    ${parts.walk}`;
  return {
    bindings: { ...bindingsOf(config, parts.operandType), ...parts.bindings },
    uniforms: SWEEP_UNIFORMS,
    threads: parts.tile.threads,
    rows: parts.tile.rows,
    usesMatrices: parts.usesMatrices,
    declarations: [
      FLOAT_FUNCTIONS,
      quadFunctions(config.dtype),
      taskDeclarations(config, parts.tile),
      cursorDeclarations(side, parts.tile),
      noteDeclarations(config),
      unitDeclarations(config),
      WEIGH_DECLARATIONS,
      storeDeclarations(config),
      parts.declarations,
    ],
    main: wgsl`
      let task = taskOf(group);
      if (!rowOf(task, 0u).exists) { return; }
      let units = unitsOf(task);
      ${finishIfEmpty(config, parts.tile)}
      ${parts.prelude}
      ${parts.threadRows.map((index, row) => `let row${row} = rowOf(task, ${index});`)}
      ${config.pass === 'forward' && unroll(rows, (row) => `var reference${row} = LOWEST;\nvar total${row} = 0.0;`)}
      ${parts.begin}
      ${
        side === 'query'
          ? walkLine('task.head')
          : `for (var head = task.head; head < task.head + params.fold; head++) {\n${walkLine('head')}\n}`
      }
      ${parts.end}`,
  };
}
