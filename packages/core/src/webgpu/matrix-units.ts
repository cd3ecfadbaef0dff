import { MATRIX_DIRECTIVES, type MatrixUnits, matrixSyntax } from '../kernel/matrix.js';
import { compileInBackground } from './compile.js';

/** The device features that subgroup matrices need. */
export const MATRIX_FEATURES: readonly string[] = ['shader-f16', 'subgroups', 'chromium-experimental-subgroup-matrix'];

/** Uses every form of `matrixSyntax` once. */
function probeShader({ fragment, lanes }: MatrixUnits): string {
  const matrix = matrixSyntax(fragment);
  const place = { array: 'tile', offset: 'subgroup', stride: 4 };
  return `${MATRIX_DIRECTIVES}
    var<workgroup> tile: array<vec4u, 128>;
    @compute @workgroup_size(${lanes})
    fn main(@builtin(subgroup_id) subgroup: u32) {
      var sum = ${matrix.result(place)};
      ${matrix.accumulate('sum', matrix.left(place), matrix.right(place))}
      ${matrix.accumulate('sum', matrix.leftTransposed(place), matrix.rightTransposed(place))}
      ${matrix.store(place, 'sum')}
    }`;
}

/**
 * The device's matrix units, or why they cannot be used. It compiles a trial shader for each size, since a device
 * does not list its shapes (only its adapter does), and since this implementation may speak another syntax.
 */
export async function findMatrixUnits(device: GPUDevice): Promise<MatrixUnits | string> {
  const missing = MATRIX_FEATURES.filter((feature) => !device.features.has(feature));
  if (missing.length > 0) return `the device lacks ${missing.join(', ')}`;
  const { subgroupMinSize: least, subgroupMaxSize: lanes } = device.adapterInfo;
  if (lanes === undefined || lanes !== least) return `the device's subgroup size is not fixed (${least} to ${lanes})`;
  for (const fragment of [16, 8]) {
    const { error } = await compileInBackground(device, () => ({
      layout: 'auto',
      compute: { module: device.createShaderModule({ code: probeShader({ fragment, lanes }) }) },
    }));
    if (!error) return { fragment, lanes };
  }
  return 'the device compiles no product of square f16 fragments into f32';
}
