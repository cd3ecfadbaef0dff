// `npm test -- generated-shader --update` writes the file again.
import { expect, test } from 'vitest';
import { matrixKernel } from '../src/webgpu/matrix/variant.js';

const HEADER = `// Attention's forward on tensor cores, as src/webgpu/matrix/forward.ts generates it for f16 and a head size of 128.
// It is here to be read: start at \`main\`. This is the form with loops along a row; a GPU gets them unrolled.
`;

test('the checked-in forward shader is what the generator gives', async () => {
  const sizes = { headSize: 128, valueSize: 128 };
  const config = { pass: 'forward', dtype: 'f16', results: {}, ...sizes, hasDropout: false, hasSink: false };
  const target = { fragment: 16, lanes: 32, maxBytes: 49152, maxThreads: 1024, isSoftware: true };
  const { code } = matrixKernel({ config, target, hasFewRows: false }).shader;
  await expect(HEADER + code).toMatchFileSnapshot('../forward.generated.wgsl');
});
