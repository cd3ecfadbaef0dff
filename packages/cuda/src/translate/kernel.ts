// The whole source. A shader's functions are the members of one struct, whose fields are its bindings and private
// variables. Everything is inlined into the kernel, so the struct never exists in memory.
import { type ArrayType, type FnElem, type FnParamElem, type GlobalVarElem, u32Type, vecType } from 'wesl/core';
import type { Translation } from './index.js';
import { roundUp } from './layout.js';
import type { Module, Variable } from './module.js';
import { PRELUDE, ZERO } from './prelude.js';
import { attributeOf, attributesOf } from './source.js';
import { indent } from './statements.js';

const MOST_THREADS = 1024;
const MOST_SHARED_BYTES = 48 * 1024;
/** What a binding points to even if it is empty. */
const LEAST_BINDING_BYTES = 16;

function entryPointOf({ source }: Module): FnElem {
  const [main, other] = source.declarations.filter((node) => node.kind === 'fn' && attributeOf(node, 'compute'));
  if (!main || other) throw source.unsupported(other ?? { start: 0 }, 'a shader without exactly one @compute function');
  return main as FnElem;
}

function threadsOf(module: Module, main: FnElem): number {
  const [x = 0, ...rest] = attributeOf(main, 'workgroup_size')?.map((argument) => module.numberOf(argument)) ?? [];
  if (x >= 1 && x <= MOST_THREADS && rest.every((size) => size === 1)) return x;
  throw module.source.unsupported(main, `a @workgroup_size other than 1 to ${MOST_THREADS} threads along x`);
}

/** The argument for one of the entry point's parameters. */
function builtinInput({ source, library }: Module, parameter: FnParamElem, threads: number): string {
  const [name] = attributesOf(parameter).flatMap(({ attribute }) =>
    attribute.kind === '@builtin' ? attribute.param.name : [],
  );
  if (name === 'local_invocation_index') return 'wgsl_thread';
  const components = {
    local_invocation_id: ['wgsl_thread', '0u', '0u'],
    global_invocation_id: [`blockIdx.x * ${threads}u + wgsl_thread`, 'blockIdx.y', 'blockIdx.z'],
    workgroup_id: ['blockIdx.x', 'blockIdx.y', 'blockIdx.z'],
    num_workgroups: ['gridDim.x', 'gridDim.y', 'gridDim.z'],
  }[name];
  if (!components) throw source.unsupported(parameter, name ? `@builtin(${name})` : 'an input that is not a @builtin');
  return library.construct(vecType(3, u32Type), components);
}

/** Every binding, used or not, since each has its place among the kernel's arguments. */
function bindingsOf(module: Module): Variable[] {
  const numberOf = (node: GlobalVarElem): number => module.numberOf(attributeOf(node, 'binding')?.[0] as never);
  const nodes = module.source.declarations.filter((node) => node.kind === 'gvar' && attributeOf(node, 'binding'));
  for (const node of nodes) {
    const [group] = attributeOf(node, 'group') ?? [];
    if (group && module.numberOf(group) !== 0) throw module.source.unsupported(node, 'a @group other than 0');
  }
  return (nodes as GlobalVarElem[]).toSorted((a, b) => numberOf(a) - numberOf(b)).map((node) => module.variable(node));
}

/** How a binding or a private variable gets from the kernel's arguments to the functions. */
interface Field {
  /** Its declaration in the struct. */
  readonly member: string;
  /** Its declaration among the kernel's parameters. */
  readonly parameter?: string;
  /** The parameters of `run` for it, and the kernel's arguments for those. */
  readonly passed?: readonly [parameters: string, args: string];
  /** A statement of `run` that it needs. */
  readonly setUp?: string;
  /** What `run` gives the struct. */
  readonly initializer: string;
}

function fieldOf({ library, sharesStorage }: Module, { code, type, place, initial }: Variable): Field {
  const typeName = library.nameOf(type, place.isWritable);
  // A private variable is outside the struct, so that one which must be in memory does not take the rest along.
  if (place.space === 'private') {
    const setUp = `${typeName} ${code}${initial ? ` = ${initial}` : '{}'};`;
    return { member: `${typeName}& ${code};`, setUp, initializer: code };
  }
  const argument = `wgsl_${code}_argument`;
  if (place.space === 'uniform') {
    const member = `const ${typeName}& ${code}`;
    return {
      member: `${member};`,
      parameter: `const ${typeName} ${argument}`,
      passed: [member, argument],
      initializer: code,
    };
  }
  const pointer = `${place.isWritable ? '' : 'const '}${library.nameOf((type as ArrayType).elem)}*`;
  // `__restrict__` lets the compiler move an access across a barrier, so it is not for what threads share.
  const isShared = place.isWritable && (sharesStorage || JSON.stringify(type, omitSyntax).includes('"atomic"'));
  const bytes = `wgsl_${code}_bytes`;
  const stride = library.strideOf(type as ArrayType);
  const data =
    stride <= LEAST_BINDING_BYTES
      ? `${argument}.data`
      : `(${argument}.bytes < ${stride} ? ${spare(stride)} : ${argument}.data)`;
  return {
    member: `const ${typeName} ${code};`,
    parameter: `const wgsl_Binding ${argument}`,
    passed: [
      `${pointer}${isShared ? '' : ' __restrict__'} ${code}, unsigned long long ${bytes}`,
      `(${pointer})${data}, ${argument}.bytes`,
    ],
    initializer: `{${code}, ${bytes}}`,
  };

  /** Where an index is clamped to, if a binding holds not even one of its large elements. */
  function spare(size: number): string {
    library.include(`alignas(16) __device__ char wgsl_spare${size}[${size}];`);
    return `wgsl_spare${size}`;
  }
}

function omitSyntax(key: string, value: unknown): unknown {
  return key === 'structElem' ? undefined : value;
}

/** A call or a declaration, with one item of its list on each line. */
function listed(opening: string, items: readonly string[], closing: string): string[] {
  if (items.length === 0) return [opening + closing];
  return [opening, ...items.map((item, at) => `    ${item}${at + 1 < items.length ? ',' : closing}`)];
}

/** Translates the entry point and all that it uses. */
export function writeKernel(module: Module, entry: string): Translation {
  const { library, source } = module;
  const main = entryPointOf(module);
  const threads = threadsOf(module, main);
  const inputs = main.params.map((parameter) => builtinInput(module, parameter, threads));
  const bindings = bindingsOf(module);
  const { name } = module.function(main, main);

  const inSpace = (space: string): Variable[] =>
    [...module.variables.values()].filter(({ place }) => place.space === space);
  const shared = inSpace('workgroup');
  const sharedBytes = shared.reduce((sum, { type }) => sum + roundUp(library.layoutOf(type).size, 16), 0);
  if (sharedBytes > MOST_SHARED_BYTES) {
    throw source.unsupported(main, `${sharedBytes} bytes of workgroup memory, or any more than ${MOST_SHARED_BYTES}`);
  }
  if (shared.length > 0) library.include(ZERO);
  const zeroing = shared.map(({ code }) => `wgsl_zero<${threads}>(${code}, wgsl_thread);`);
  const fields = [...bindings, ...inSpace('private')].map((variable) => fieldOf(module, variable));
  const each = (pick: (field: Field) => string | undefined): string[] => fields.flatMap((field) => pick(field) ?? []);

  const memory = [
    ...[...module.tables].map(([value, { code }]) => `__device__ const auto ${code} = ${value};`),
    ...shared.map(({ code, type }) => `alignas(16) __shared__ ${library.nameOf(type)} ${code};`),
  ];
  const functions = [...module.functions.values()].flatMap(({ lines }) => ['', ...lines]);
  const run = [
    ...listed(
      '__forceinline__ void wgsl_run(',
      each(({ passed }) => passed?.[0]),
      ') {',
    ),
    ...indent([
      'const u32 wgsl_thread = threadIdx.x;',
      `__builtin_assume(wgsl_thread < ${threads}u);`,
      ...zeroing,
      ...(shared.length > 0 ? ['__syncthreads();'] : []),
      ...each(({ setUp }) => setUp),
      ...listed(`Shader{${each(({ initializer }) => initializer).join(', ')}}.${name}(`, inputs, ');'),
    ]),
    '}',
  ];
  const kernel = [
    ...listed(
      `extern "C" __global__ void __launch_bounds__(${threads}) ${entry}(`,
      each(({ parameter }) => parameter),
      ') {',
    ),
    ...indent(
      listed(
        'wgsl_run(',
        each(({ passed }) => passed?.[1]),
        ');',
      ),
    ),
    '}',
  ];
  const sections = [
    [PRELUDE],
    [library.code],
    ["// Within this namespace, the shader's names hide CUDA's.", 'namespace shader {'],
    ...[...module.structs.values()].map(({ lines }) => lines),
    memory,
    ['struct Shader {', ...indent([...each(({ member }) => member), ...functions]), '};'],
    run,
    kernel,
    ['}'],
  ];
  const code = sections.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
  return { code, entry, threads, sharedBytes };
}
