// Random well-typed WGSL expressions whose values are exact, so that two implementations must agree to the bit.
import { integers } from '@wgops/testing';

/**
 * The ways to make a value of each scalar, or of a vector of it. `$u`, `$i`, `$f` and `$b` are operands of the result's
 * width, `$U` and so on are scalars, `$T` is the result's type, `$V` its unsigned one, `$N` its width, and `$#` is an abstract literal from 1 to 31.
 * No operand is constant unless it says so, since WGSL refuses a constant division by zero or a constant wide shift.
 */
const forIntegers = (x: string, X: string): string[] => [
  ...['+', '-', '*', '/', '%'].flatMap((op) => [`(${x} ${op} ${x})`, `(${x} ${op} $#)`, `(${X} ${op} ${x})`]),
  ...['&', '|', '^'].map((op) => `(${x} ${op} ${x})`),
  ...['<<', '>>'].flatMap((op) => [`(${x} ${op} $u)`, `(${x} ${op} $V($#))`]),
  `(${x} - ${x} * ${x} / ${x} + ${x} % ${x} - $# * ${x})`,
  `(~${x})`,
  ...['abs', 'countOneBits', 'countLeadingZeros', 'countTrailingZeros', 'reverseBits'].map((name) => `${name}(${x})`),
  ...[`firstLeadingBit(${x})`, `firstTrailingBit(${x})`, `min(${x}, ${x})`, `max(${x}, $T($#))`],
  ...[`clamp(${x}, $T(3), $T(1 << 20))`, `select(${x}, ${x}, $b)`, `select(${x}, ${x}, $B)`],
  ...[`extractBits(${x}, $U % 40, $U % 40)`, `insertBits(${x}, ${x}, $U % 40, $U % 40)`, `extractBits(${x}, 1, $#)`],
  ...['$T($u)', '$T($i)', '$T($b)', '$T($f)', '$T($f * 1e9)', 'bitcast<$T>($u)', 'bitcast<$T>($i)'],
];

/** `tame` keeps a float to quarters below 100, so that no sum or product of a few rounds. */
const PRODUCTIONS: Readonly<Record<string, readonly string[]>> = {
  u: forIntegers('$u', '$U'),
  i: [...forIntegers('$i', '$I'), '(-$i)', '(- -$i)', 'sign($i)', '($i * -$#)'],
  f: [
    ...[
      '$f + $f',
      '$f - $f * $f - $f',
      '$F * $f',
      '$f * $#',
      '$f * 0x1.8p-1',
      '$f + $# / 2',
      '$# * 0.5 - $f',
      '$f / 4',
    ],
    ...['fma($f, $f, $f)', 'mix($f, $f, $f)', 'mix($f, $f, $F)', 'ldexp($f, $i % 4)', '$T($i % 999)', '$T($u % 999)'],
  ]
    .map((expression) => `tame$N(${expression})`)
    .concat(
      ['abs', 'ceil', 'floor', 'fract', 'round', 'saturate', 'sign', 'trunc', 'quantizeToF16'].map(
        (name) => `${name}($f)`,
      ),
      ['(-$f)', 'min($f, $f)', 'max($f, $T(-$#))', 'clamp($f, $T(-3), $T(7.5))', 'step($f, $f)', 'select($f, $f, $b)'],
      ['$T($b)', 'modf($f).fract', 'modf($f).whole'],
    ),
  b: [
    ...['==', '!=', '<', '<=', '>', '>='].flatMap((op) => ['$u', '$i', '$f'].map((x) => `(${x} ${op} ${x})`)),
    ...['($b & $b)', '($b | $b)', '($b == $b)', '($b != $b)', '(!$b)', '$T($u % 2)', '$T($f)', 'select($b, $b, $b)'],
    '($u % 8 <= $u % 4 * $# + $u % 2)',
  ],
};

/** Those that give only a scalar. `$3u` is a vec3u. */
const SCALARS: Readonly<Record<string, readonly string[]>> = {
  u: [
    ...['dot($3u, $3u)', 'dot4U8Packed($u, $u)', 'pack4xU8($4u)', 'pack4xI8($4i)', 'pack4xU8Clamp($4u)'],
    ...['pack4xI8Clamp($4i)', 'pack2x16float($2f + 0.125)', 'array($u, $u, 7)[$u % 3]', 'PRIMES[$u % 5]', 'bump($u)'],
    ...['Pair($u, $2i).first', 'unpack4xU8($u)[$u % 4]'],
  ],
  i: [
    'dot($4i, $4i)',
    'dot4I8Packed($u, $u)',
    'unpack4xI8($u).z',
    'select(1, -2, $b)',
    '(1 << $u)',
    'Pair($u, $2i).second.y',
  ],
  f: ['tame1(dot($2f, $2f))', 'tame1(determinant(mat2x2($2f, $2f)))', 'select(0.25, 2, $b)', 'array(1, 2.5)[$u % 2]'],
  b: [
    ...['($b && $b && $b)', '($b || $b)', 'all($3b)', 'any($2b)'],
    '($b && $u % 4 * 2 + 1 <= $u % 8 && $i % 4 - $i % 2 * 3 != 0)',
    '($u % 2 * 3 + 1 == 4 || $f * 2 - $f >= $f)',
  ],
};

/** What the expressions call. `bump` and `counter` make the order of evaluation visible. */
export const DECLARATIONS = `
  const PRIMES = array(2u, 3, 5, 7, 11);
  struct Pair { first: u32, second: vec2i }
  var<private> counter: u32;
  var<private> seed: u32;
  fn bump(by: u32) -> u32 {
    counter = counter * 3 + by + 1;
    return counter;
  }
  fn word(at: u32) -> u32 { return input[(seed * 7 + at * (seed | 1)) % arrayLength(&input)]; }
  ${['f32', 'vec2f', 'vec3f', 'vec4f']
    .map(
      (type, at) =>
        `fn tame${at + 1}(x: ${type}) -> ${type} { return trunc(clamp(x, ${type}(-99), ${type}(99)) * 4) * 0.25; }`,
    )
    .join('\n')}`;

/** The variables that the expressions read. */
export const VARIABLES = `
  seed = id.x;
  let u4 = vec4(word(0), word(1), word(2), word(3));
  var i4 = vec4i(vec4(word(4), word(5), word(6), word(7)));
  let f4 = vec4f(vec4(word(8), word(9), word(10), word(11)) % 201) * 0.25 - 25;
  var b4 = vec4(word(12), word(13), word(14), word(15)) % 2 == vec4(0);`;

function typeOf(scalar: string, width: number): string {
  const name = scalar === 'b' ? 'bool' : `${scalar}32`;
  return width === 1 ? name : `vec${width}<${name}>`;
}

/** `count` expressions, each of which gives a `vec4u`. */
export function randomExpressions(seed: number, count: number): string[] {
  const draws = integers(1000 * count, seed, 0, 2 ** 20);
  let used = 0;
  const below = (limit: number): number => draws[used++] % limit;
  const oneOf = <T>(choices: ArrayLike<T>): T => choices[below(choices.length)];

  function expression(scalar: string, width: number, depth: number): string {
    const swizzle = (letters: string): string => Array.from({ length: width }, () => oneOf(letters)).join('');
    if (depth === 0) {
      const ordered = scalar === 'u' && width === 1 ? ['counter', 'bump(1)'] : [];
      return oneOf([`${scalar}4.${swizzle('xyzw')}`, `${scalar}4.${swizzle('rgba')}`, ...ordered]);
    }
    const [x, X] = [`$${scalar}`, `$${scalar.toUpperCase()}`];
    const ofShape =
      width === 1
        ? [...SCALARS[scalar], `$3${scalar}[$u % 3]`, `$2${scalar}.y`]
        : [
            `$T(${X})`,
            `vec${width}(${X}, $${width - 1}${scalar})`,
            `$T($${width - 1}${scalar}, ${X})`,
            `${x}.${swizzle('xy')}`,
          ];
    return oneOf(below(4) ? PRODUCTIONS[scalar] : ofShape).replace(/\$(\d?)(.)/g, (_, size, letter) => {
      if (letter === 'T' || letter === 'V') return typeOf(letter === 'T' ? scalar : 'u', width);
      if (letter === 'N') return String(width);
      if (letter === '#') return String(1 + below(31));
      const operand = letter.toLowerCase();
      return expression(operand, Number(size) || (letter === operand ? width : 1), below(3) ? depth - 1 : 0);
    });
  }

  return Array.from({ length: count }, () => {
    const [scalar, width] = [oneOf('uifb'), oneOf([1, 1, 2, 3, 4])];
    const value = expression(scalar, width, 3);
    // Floats go as integers, because WGSL does not promise the sign of a zero.
    const words = `${typeOf('u', width)}(${scalar === 'f' ? `${typeOf('i', width)}(${value} * 4)` : value})`;
    return `vec4u(${words}${', 0'.repeat(4 - width)})`;
  });
}
