// Imports are static, so that the script can be bundled. A test fails if a package is missing here.

import type { Suite } from '@wgops/testing';
import { suites as core } from '../../packages/core/conformance/index.js';
import { suites as cpBalance } from '../../packages/cp-balance/conformance/index.js';
import { suites as elementwise } from '../../packages/elementwise/conformance/index.js';
import { suites as flashmask } from '../../packages/flashmask/conformance/index.js';
import { suites as indexing } from '../../packages/indexing/conformance/index.js';
import { suites as linalg } from '../../packages/linalg/conformance/index.js';
import { suites as mask } from '../../packages/mask/conformance/index.js';
import { suites as norm } from '../../packages/norm/conformance/index.js';
import { suites as sparse } from '../../packages/sparse/conformance/index.js';

/** The suites of every package. */
export const SUITES: readonly Suite[] = [
  ...core,
  ...mask,
  ...cpBalance,
  ...flashmask,
  ...indexing,
  ...sparse,
  ...elementwise,
  ...norm,
  ...linalg,
];
