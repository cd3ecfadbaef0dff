// What surrounds every mainloop: its bindings, the shared functions, and finding the workgroup's rows and first block.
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
import { blockListDeclarations } from './block-list.js';
import { CHUNK_TYPES, type ChunkSize, epilogueDeclarations } from './epilogue.js';
import { MASK_FUNCTIONS } from './mask.js';
import { GEMMS, type OutputGemm, type PassConfig, streamedBy, type TileShape, widthOf } from './passes.js';
import { rowStatDeclarations } from './row-stats.js';
import { scaleDeclarations } from './scales.js';
import { schedulerDeclarations, UNIFORMS, type Uniform } from './scheduler.js';
import { scoreModDeclarations } from './score-mods.js';
import { SOFTMAX_FUNCTIONS } from './softmax.js';

/** What a variant adds to a shader, beside its mainloop. */
export interface VariantParts {
  readonly tile: TileShape;
  readonly usesMatrices?: boolean;
  /** Whether it computes only the rows that are marked in `redo`. */
  readonly isRedo?: boolean;
  /** The element type that operands are bound with. */
  readonly operandType: string;
  readonly chunkSize: ChunkSize;
  readonly bindings?: Readonly<Record<string, Binding | false>>;
  /** These include `P_BIAS`, `RESCALE_THRESHOLD`, `LOWEST`, `MIN_SCALE`, `unitsOf`, and for halves `packResult`. */
  readonly declarations: Code;
  /** Declares the thread's coordinates. One is `rowIndex`: the resident row whose softmax step it takes part in. */
  readonly threadLayout: Code;
}

export type AttentionSource = ShaderSource<string, Uniform>;

function bindingsOf(config: PassConfig, parts: VariantParts): Record<string, Binding | false> {
  const { scores, outputs } = GEMMS[config.pass];
  const [operand, result] = [reads(parts.operandType), writes(CHUNK_TYPES[parts.chunkSize].element)];
  const isForward = config.pass === 'forward';
  return {
    ...Object.fromEntries([...scores.map(({ resident }) => resident), ...streamedBy(config)].map((x) => [x, operand])),
    ...Object.fromEntries(outputs.map((output) => [output.result, result])),
    outLow: config.results.outLow !== undefined && result,
    plan: reads('vec4u'),
    stats: !isForward && (config.pass === 'stats' ? writes('f32') : reads('vec4u')),
    redo: parts.isRedo === true && reads('u32'),
    lse: isForward && writes('u32'),
    logSum: config.results.logSum !== undefined && writes('f32'),
    ...(config.mods?.bias ? { bias: reads('u32') } : { sink: config.hasSink && reads('f32') }),
    ...parts.bindings,
  };
}

/** The results of rows that see nothing. */
function storeZeros(config: PassConfig, { tile: { blockM, threads }, chunkSize }: VariantParts): Code {
  return GEMMS[config.pass].outputs.map(({ result }: OutputGemm) => {
    const chunks = widthOf(config, result) / chunkSize;
    return wgsl`
      for (var item = thread; item < ${blockM * chunks}u; item += ${threads}u) {
        let row = rowOf(work, item / ${chunks}u);
        store_${result}(work, row, item % ${chunks}u, ${CHUNK_TYPES[chunkSize].values}());
        ${result === 'out' && `_ = finishRow(work, row, Scales(), 0.0, 0.0, item % ${chunks}u == 0u);`}
      }`;
  });
}

/** A redo is persistent: a few workgroups go through all work tiles, so that one with nothing to do is soon over. */
function redoMarkedTiles({ pass }: PassConfig, { blockM }: TileShape): string {
  const results = pass === 'stats' ? [pass] : GEMMS[pass].outputs.map(({ result }) => result);
  const bits = results.reduce((all, result) => all | REDO_BITS[result], 0);
  return wgsl`
    if (!isAnyMarked(${bits}u)) { return; }
    for (var index = group; index < params.workTiles; index += params.groups) {
      let work = workTileOf(index);
      var isWanted = false;
      for (var row = 0u; row < ${blockM}u; row++) { isWanted |= isMarked(rowOf(work, row).index, ${bits}u); }
      if (isWanted) { computeTile(work, thread); }
      workgroupBarrier();
    }`;
}

/**
 * The shader around a `kernel`: its prologue, mainloop and epilogue. That code finds declared `work`; `list` and its
 * `first` block; this thread's `softmaxRow` and `rowInfo`; and `scales`.
 */
export function attentionSource(config: PassConfig, parts: VariantParts, kernel: Code): AttentionSource {
  const { tile, isRedo = false } = parts;
  const { side } = GEMMS[config.pass];
  const computeTile = wgsl`
    if (!rowOf(work, 0u).exists) { return; }
    var list = blockListOf(work, work.head);
    var first = firstBlock(list);
    ${side === 'key' && 'nextHead(&list, &first);'}
    if (!exists(first)) {
      ${storeZeros(config, parts)}
      return;
    }
    ${parts.threadLayout}
    let softmaxRow = rowOf(work, rowIndex);
    var rowInfo = rowInfoOf(list, softmaxRow);
    let scales = scalesOf(work, rowInfo);
    ${kernel}`;
  return {
    bindings: bindingsOf(config, parts),
    uniforms: UNIFORMS,
    threads: tile.threads,
    usesMatrices: parts.usesMatrices,
    declarations: [
      [FLOAT_FUNCTIONS, quadFunctions(config.dtype)],
      [schedulerDeclarations(config, tile), blockListDeclarations(config, tile)],
      [MASK_FUNCTIONS, config.mods && scoreModDeclarations(config.mods, side)],
      [rowStatDeclarations(config), scaleDeclarations(config), SOFTMAX_FUNCTIONS],
      [epilogueDeclarations(config, parts.chunkSize, isRedo), parts.declarations],
      isRedo && [IS_MARKED, 'fn computeTile(work: WorkTile, thread: u32) {', computeTile, '}'],
    ],
    main: isRedo ? redoMarkedTiles(config, tile) : ['let work = workTileOf(group);', computeTile],
  };
}
