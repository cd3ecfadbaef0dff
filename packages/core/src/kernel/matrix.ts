// Subgroup matrices are experimental and their syntax still moves. All of it is in this file.

/** What a shader that uses subgroup matrices starts with. */
export const MATRIX_DIRECTIVES = `enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
diagnostic(off, chromium.subgroup_matrix_uniformity);
diagnostic(off, subgroup_uniformity);`;

/** A device's matrix units, which multiply square f16 fragments and add the product to an f32 one. */
export interface MatrixUnits {
  /** The side of a fragment. */
  readonly fragment: number;
  /** Threads in a subgroup. */
  readonly lanes: number;
}

/** Where a fragment lies in a workgroup array. Both numbers count the array's elements, whatever their type. */
export interface FragmentPlace {
  /** The array's name. */
  readonly array: string;
  /** A WGSL expression for the fragment's first element. */
  readonly offset: string;
  /** From one of the fragment's stored rows to the next. */
  readonly stride: number;
}

/** WGSL for the fragments of one size. */
export interface MatrixSyntax {
  /** The type of an f16 left operand. */
  readonly leftType: string;
  /** The type of an f32 fragment. Write `resultType()` for zeros: Dawn does not clear a bare variable in a loop. */
  readonly resultType: string;
  /** An f16 left operand. */
  left(place: FragmentPlace): string;
  /** An f16 left operand that is the transpose of what is stored. */
  leftTransposed(place: FragmentPlace): string;
  /** An f16 right operand. */
  right(place: FragmentPlace): string;
  /** An f16 right operand that is the transpose of what is stored. */
  rightTransposed(place: FragmentPlace): string;
  /** An f32 fragment. */
  result(place: FragmentPlace): string;
  /** The statement `sum += left · right`. */
  accumulate(sum: string, left: string, right: string): string;
  /** The statement that stores an f32 fragment. */
  store(place: FragmentPlace, value: string): string;
}

/** The WGSL for fragments of this side. */
export function matrixSyntax(fragment: number): MatrixSyntax {
  const type = (role: string): string =>
    `subgroup_matrix_${role}<${role === 'result' ? 'f32' : 'f16'}, ${fragment}, ${fragment}>`;
  const load =
    (role: string, order: string) =>
    ({ array, offset, stride }: FragmentPlace): string =>
      `subgroupMatrixLoad<${type(role)}, ${order}>(&${array}, ${offset}, ${stride}u)`;
  return {
    leftType: type('left'),
    resultType: type('result'),
    left: load('left', 'row_major'),
    leftTransposed: load('left', 'col_major'),
    right: load('right', 'row_major'),
    rightTransposed: load('right', 'col_major'),
    result: load('result', 'row_major'),
    accumulate: (sum, left, right) => `${sum} = subgroupMatrixMultiplyAccumulate(${left}, ${right}, ${sum});`,
    store: ({ array, offset, stride }, value) =>
      `subgroupMatrixStore<row_major>(&${array}, ${offset}, ${value}, ${stride}u);`,
  };
}
