// A shader's names are kept, unless C++ would take them for something else.

const KEYWORDS = `
  alignas alignof and and_eq asm auto bitand bitor bool catch char char8_t char16_t char32_t class co_await co_return
  co_yield compl concept const_cast consteval constexpr constinit decltype delete do double dynamic_cast enum explicit
  export extern float friend goto inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq
  private protected public register reinterpret_cast requires short signed sizeof static static_assert static_cast
  template this thread_local throw try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
  xor xor_eq`;

const MACROS = 'assert errno linux offsetof unix va_arg va_copy va_end va_start';

/** What translated code refers to. CUDA's own functions need no entry: a shader's declarations hide them. */
const OURS = 'array f32 i32 u32 Shader Storage blockIdx gridDim threadIdx';

const RESERVED: ReadonlySet<string> = new Set(`${KEYWORDS} ${MACROS} ${OURS}`.trim().split(/\s+/));

/** Our types and helpers, and whatever looks like a macro of the compiler's. */
const RESERVED_PATTERN = /^(vec[234][fiub]$|mat[234]x[234]f$|wgsl_|wgops_|cuda|_[A-Z]|[A-Z][A-Z\d_]{2,}$)/;

/** A WGSL identifier as one of C++. */
export function identifier(name: string): string {
  const ascii = name.replace(/[^\w]/gu, (letter) => `_u${letter.codePointAt(0)?.toString(16)}_`);
  // `int` becomes `int_`, so `int_` must become `int__`.
  const stem = ascii.replace(/_+$/, '');
  return RESERVED.has(stem) || RESERVED_PATTERN.test(stem) ? `${ascii}_` : ascii;
}

/**
 * The names that are visible at a point. None hides another, because a C++ variable is in scope in its own
 * initializer, where WGSL's `let x = x + 1` means the outer one.
 */
export class Scope {
  private readonly names = new Set<string>();

  constructor(private readonly parent?: Scope) {}

  /** Takes the identifier nearest to `name` that is free. */
  declare(name: string): string {
    let free = identifier(name);
    for (let count = 2; this.has(free); count++) free = identifier(`${name}_${count}`);
    this.names.add(free);
    return free;
  }

  private has(name: string): boolean {
    return this.names.has(name) || (this.parent?.has(name) ?? false);
  }
}
