// The whole source. A shader's functions are the members of one struct, whose fields are its bindings and private
// variables. Everything is inlined into the kernel, so the struct never exists in memory.
import {
  type ArrayType,
  type FnElem,
  type FnParamElem,
  type GlobalVarElem,
  type Type,
  u32Type,
  vecType,
} from 'wesl/core';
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

/** How a binding or a private variable gets from the kernel to the functions. */
interface Field {
  /** Its declaration among the kernel's parameters. */
  readonly parameter?: string;
  /** A variable that the kernel declares for it. */
  readonly local?: string;
  /** Its declaration in the struct, and what the kernel gives for that. */
  readonly member: string;
  readonly initializer: string;
}

function hasAtomics(type: Type): boolean {
  if (type.kind === 'struct') return type.members.some((member) => hasAtomics(member.type));
  return type.kind === 'array' ? hasAtomics(type.elem) : type.kind === 'atomic';
}

function storageField({ library, hasBarriers }: Module, { code, type, place }: Variable): Field {
  const pointer = `${place.isWritable ? '' : 'const '}${library.nameOf((type as ArrayType).elem)}*`;
  const stride = library.strideOf(type as ArrayType);
  let address = `${code}.data`;
  if (stride > LEAST_BINDING_BYTES) {
    // An index needs somewhere to be clamped to, even if the binding holds no whole element.
    library.include(`alignas(16) __device__ char wgsl_spare${stride}[${stride}];`);
    address = `(${code}.bytes < ${stride} ? wgsl_spare${stride} : ${address})`;
  }
  // `__restrict__` lets an access move across a barrier, so it is not for memory that threads share. NVRTC follows it
  // into the struct only from a variable of the kernel itself.
  const isShared = place.isWritable && (hasBarriers || hasAtomics(type));
  return {
    parameter: `const wgsl_Binding ${code}`,
    local: `${pointer}${isShared ? '' : ' __restrict__'} wgsl_data_${code} = (${pointer})${address};`,
    member: `const ${library.nameOf(type, place.isWritable)} ${code};`,
    initializer: `{wgsl_data_${code}, ${code}.bytes}`,
  };
}

function fieldOf(module: Module, variable: Variable): Field {
  const { code, type, place, initial } = variable;
  if (place.space === 'storage') return storageField(module, variable);
  const name = module.library.nameOf(type);
  if (place.space === 'uniform') {
    return { parameter: `const ${name} ${code}`, member: `const ${name}& ${code};`, initializer: code };
  }
  // A private variable is outside the struct, so that one which must be in memory does not take the rest along.
  const local = `${name} ${code}${initial ? ` = ${initial}` : '{}'};`;
  return { local, member: `${name}& ${code};`, initializer: code };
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
  const fields = [...bindings, ...inSpace('private')].map((variable) => fieldOf(module, variable));
  const each = (part: keyof Field): string[] => fields.flatMap((field) => field[part] ?? []);

  const memory = [
    ...[...module.tables].map(([value, { code }]) => `__device__ const auto ${code} = ${value};`),
    ...shared.map(({ code, type }) => `alignas(16) __shared__ ${library.nameOf(type)} ${code};`),
  ];
  const functions = [...module.functions.values()].flatMap(({ lines }) => ['', ...lines]);
  const kernel = [
    // Without the 1, ptxas aims for full occupancy, and saves registers by waiting for each load before the next.
    ...listed(`extern "C" __global__ void __launch_bounds__(${threads}, 1) ${entry}(`, each('parameter'), ') {'),
    ...indent([
      // The remainder tells the compiler the range, and so removes clamps. `__builtin_assume` would undo `__restrict__`.
      `const u32 wgsl_thread = threadIdx.x % ${threads}u;`,
      ...shared.map(({ code }) => `wgsl_zero<${threads}>(${code}, wgsl_thread);`),
      ...(shared.length > 0 ? ['__syncthreads();'] : []),
      ...each('local'),
      ...listed('Shader wgsl_shader{', each('initializer'), '};'),
      ...listed(`wgsl_shader.${name}(`, inputs, ');'),
    ]),
    '}',
  ];
  const sections = [
    [PRELUDE],
    [library.code],
    ["// Within this namespace, the shader's names hide CUDA's.", 'namespace shader {'],
    ...[...module.structs.values()].map(({ lines }) => lines),
    memory,
    ['struct Shader {', ...indent([...each('member'), ...functions]), '};'],
    kernel,
    ['}'],
  ];
  const code = sections.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
  return { code, entry, threads, sharedBytes };
}
