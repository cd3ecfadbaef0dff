// The WGSL that checks ids, for every shader that reads the caller's.
import { unroll } from '@wgops/core/internal';
import { type ShaderSource, type UniformType, wgsl } from '@wgops/core/kernel';
import { NO_KEY, outOfRange, type Term } from '../selection/selection.js';

/** The uniforms that give a shader these terms. */
export function termValues(terms: readonly Term[]): Record<string, number> {
  return Object.fromEntries(
    terms.flatMap(({ axis, length, wraps, weight }, term) => [
      [`axis${term}`, axis],
      // Only an empty tensor can have a longer axis, and every id is within that.
      [`length${term}`, Math.min(length, 2 ** 31)],
      [`wrap${term}`, wraps ? Math.min(length, 2 ** 31) : 0],
      [`weight${term}`, weight],
    ]),
  );
}

/** What a shader needs to call `addTermN(key, id)` for each term `N`, and to `raiseFault(id, N)` if that fails. */
export function termSource(count: number): Pick<ShaderSource<string, string>, 'uniforms' | 'declarations' | 'fault'> {
  const names = Array.from({ length: count }, (_, term) =>
    ['axis', 'length', 'wrap', 'weight'].map((name) => name + term),
  );
  return {
    uniforms: Object.fromEntries<UniformType>(names.flat().map((name) => [name, 'u32'])),
    declarations: unroll(
      count,
      (term) => wgsl`
        // An id that is still negative is past the end as a u32, so one test serves both sides.
        fn place${term}(id: u32) -> u32 {
          return id + select(0u, params.wrap${term}, id >= 0x80000000u);
        }
        fn isValid${term}(id: u32) -> bool {
          return place${term}(id) < params.length${term};
        }
        fn addTerm${term}(key: u32, id: u32) -> u32 {
          return select(${NO_KEY}u, key + place${term}(id) * params.weight${term}, isValid${term}(id) && key != ${NO_KEY}u);
        }`,
    ),
    fault: (id, term, uniforms) => outOfRange(id | 0, uniforms[`axis${term}`], uniforms[`length${term}`]),
  };
}
