// What `wesl` knows of a shader: its syntax, what each name refers to, the types of expressions and their constant values.
import { WgopsError } from '@wgops/core';
import { FLOAT_FUNCTIONS } from '@wgops/core/kernel';
import {
  type AbstractElemBase,
  type AttributeElem,
  bindIdents,
  type ExpressionElem,
  type GrammarElem,
  type HasAttributes,
  parseSrcModule,
  type TypeContext,
} from 'wesl/core';
import { repair } from './repair.js';

/** Anything that has a position in the source. */
export interface Located {
  readonly start: number;
}

const withoutSpaces = (text: string): string => text.replace(/\s/g, '');

/** A parsed shader whose names are all declared. */
export class Source {
  readonly declarations: readonly GrammarElem[];
  /** What `wesl` takes to type and evaluate an expression. */
  readonly context: TypeContext;
  /** Whether it includes the kit's `FLOAT_FUNCTIONS`, so that their names have the kit's meanings. */
  readonly hasFloatFunctions: boolean;

  constructor(
    private readonly text: string,
    private readonly label: string,
  ) {
    const rootAst = parseSrcModule({ modulePath: 'package::main', debugFilePath: label, src: text });
    const syntaxError = rootAst.diagnostics.find(({ severity }) => severity === 'error');
    if (syntaxError) throw this.invalid(syntaxError, syntaxError.message);
    repair(rootAst);
    this.declarations = rootAst.moduleElem.decls as GrammarElem[];
    for (const declaration of this.declarations) this.checkSupported(declaration);

    const resolver = { resolveModule: () => undefined };
    const { bindings, unbound: [stranger] = [] } = bindIdents({ rootAst, resolver, accumulateUnbound: true });
    if (stranger) throw this.invalid(stranger, `${stranger.path.join('::')} is not declared`);
    this.context = { bindings };
    this.hasFloatFunctions = withoutSpaces(text).includes(withoutSpaces(FLOAT_FUNCTIONS));
  }

  /** The error for WGSL that is valid, but that has no translation. */
  unsupported(at: Located, feature: string): WgopsError {
    return new WgopsError('NO_KERNEL', 'translate', this.locate(at, `the CUDA back end does not support ${feature}`));
  }

  /** The error for text that is not valid WGSL. It has the code of WebGPU's refusal. */
  invalid(at: Located, problem: string): WgopsError {
    return new WgopsError('DEVICE_ERROR', 'translate', this.locate(at, problem));
  }

  /** The comments above a statement or a declaration, and beside it, as lines of C++. */
  comments({ commentsBefore = [], commentsAfter = [] }: AbstractElemBase): string[] {
    return [...commentsBefore, ...commentsAfter].flatMap(({ start, end, style }) => {
      const lines = this.text.slice(start + 2, style === 'line' ? end : end - 2).split(/[\n\v\f\r\x85\u2028\u2029]/);
      // In C++ a final backslash would turn the next line into comment too.
      return lines.map((line) => `// ${line.replaceAll('\\', '∖').trim()}`.trimEnd());
    });
  }

  /** Refuses what only WESL has, and what needs an extension or a pipeline's constants. */
  checkSupported(node: GrammarElem): void {
    const condition = attributesOf(node).find(({ attribute }) => ['@if', '@elif', '@else'].includes(attribute.kind));
    if (condition) throw this.invalid(condition, `${condition.attribute.kind} is not WGSL`);
    if (node.kind === 'import' || node.kind === 'do') throw this.invalid(node, `${node.kind} is not WGSL`);
    if (node.kind === 'override') throw this.unsupported(node, 'override');
    if (node.kind === 'directive' && node.directive.kind === 'enable') {
      throw this.unsupported(node, `the extension ${node.directive.extensions.map(({ name }) => name).join(', ')}`);
    }
  }

  private locate({ start }: Located, problem: string): string {
    const number = this.text.slice(0, start).split('\n').length;
    return `${this.label}, line ${number}: ${problem}\n  ${this.text.split('\n')[number - 1].trim()}`;
  }
}

/** All the attributes of a node. */
export function attributesOf(node: object): AttributeElem[] {
  return (node as HasAttributes).attributes ?? [];
}

/** The arguments of `@name` on a node, if it has that attribute. */
export function attributeOf(node: object, name: string): ExpressionElem[] | undefined {
  for (const { attribute } of attributesOf(node)) {
    if (attribute.kind !== '@attribute' || attribute.name !== name) continue;
    return (attribute.params ?? []).map(({ expression }) => expression);
  }
  return undefined;
}
