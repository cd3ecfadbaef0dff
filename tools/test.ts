// `npm test`: sets up what the tests need of the machine, runs them, and ends with what could not be tested.
import { join } from 'node:path';
import { CHROMIUM_REMEDY, ensureChromium } from './host/chromium.js';
import { COMPILER_REMEDY, ensureCompiler, ensureNvrtc, NVRTC_REMEDY } from './host/cuda.js';
import { DENO_REMEDY, ensureDeno } from './host/deno.js';
import { ensureDriver } from './host/driver.js';
import { ensureMpi, MPI_REMEDY, STANDARD_ABI_REMEDY, standardAbiLibrary } from './host/mpi.js';
import { inCi, runNode, runTypeScript, say } from './host/process.js';
import { exitWith } from './host/setup-error.js';
import { root, toolScript } from './workspace.js';

exitWith(() => {
  const driver = ensureDriver();
  const mpi = ensureMpi();
  const standardAbi = mpi && standardAbiLibrary(mpi);
  const chromium = ensureChromium();
  const deno = ensureDeno();
  const cuda = { CXX: ensureCompiler(), WGOPS_NVRTC: ensureNvrtc() };

  const env = { ...process.env, ...driver, ...mpi, ...cuda, WGOPS_MPI_STANDARD_LIBRARY: standardAbi, WGOPS_DENO: deno };
  const options = { cwd: root, env };
  const tests = runNode(toolScript('vitest'), ['run', ...process.argv.slice(2)], options);
  const variants = runTypeScript(join(root, 'tools/conformance/variants.ts'), [], options);

  if (!mpi) say(`the MPI tests could not run. ${MPI_REMEDY}`);
  else if (!standardAbi) say(`the standard MPI ABI was not tested. ${STANDARD_ABI_REMEDY}`);
  if (!chromium) say(`the tests in a browser, and those of running out of memory, were left out. ${CHROMIUM_REMEDY}`);
  if (!deno) say(`the cases did not run in Deno. ${DENO_REMEDY}`);
  if (!cuda.CXX) say(`the tests of translated CUDA kernels could not run. ${COMPILER_REMEDY}`);
  if (!cuda.WGOPS_NVRTC) say(`no CUDA kernel was compiled with NVRTC. ${NVRTC_REMEDY}`);
  say(
    'nothing ran on a real CUDA driver. On an NVIDIA GPU, run `npm run test:cuda` and the conformance cases on cuda.',
  );
  return tests || variants || (inCi && !(standardAbi && chromium && deno && cuda.WGOPS_NVRTC) ? 1 : 0);
});
